import pandas as pd
import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def model():
    from huggingface_hub import snapshot_download

    try:
        return "hf:" + snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    except Exception as error:
        pytest.skip(f"needs {MODEL} from the Hugging Face hub: {type(error).__name__}")


@pytest.mark.parametrize("likelihood", [False, True])
def test_a_real_model_answers(demo, tmp_path, model, likelihood):
    options = Options(
        model=model, suites=["cxrbench"], limit=1, likelihood=likelihood, max_tokens=6
    )
    scores = evaluate(demo / "releases/1.0.0", tmp_path, options)
    verdicts = pd.read_parquet(tmp_path / "verdicts.parquet")
    assert len(verdicts) == scores.summary["cases"] > 1
    assert verdicts["reply"].str.len().min() > 0
    assert verdicts["confidence"].between(0.25, 1).all() == likelihood


def test_a_folder_that_holds_no_model(demo, tmp_path):
    with pytest.raises(CxrforgeError, match="does not load"):
        evaluate(demo / "releases/1.0.0", tmp_path / "run", Options(model=f"hf:{tmp_path}"))
