"""The `evaluate-release` flow."""

from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger

from flows.server.interrupted import stop_with_serve
from flows.terminal.scores import scores_text
from pipeline.common.errors import CxrforgeError
from pipeline.evaluation.options import parse_options
from pipeline.evaluation.run import evaluate


@flow(name="evaluate-release", persist_result=False)
def evaluate_release(
    release: str,
    model: str,
    out: str,
    url: str | None = None,
    key_variable: str | None = None,
    allow_remote: bool = False,
    source: str | None = None,
    suites: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    blind: bool = False,
    samples: int | None = None,
    likelihood: bool = False,
    max_tokens: int | None = None,
    seed: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    system: str | None = None,
    extra: dict[str, Any] | str | None = None,
    image_size: int | None = None,
    max_images: int | None = None,
    audit: bool = False,
    judge: str | None = None,
    judge_url: str | None = None,
    judge_key_variable: str | None = None,
    carry_over: str | None = None,
) -> None:
    """Put a model through a release. The parameters are the flags of `cxrforge evaluate`.

    A key is read from the environment of `cxrforge serve`, and is never a parameter.
    """
    given = {name: value for name, value in locals().items() if name not in ("release", "out")}
    log = partial(get_run_logger().info, "%s")
    folders = Path(release).expanduser(), Path(out).expanduser()
    with stop_with_serve():
        scores = evaluate(*folders, parse_options(**given), announce=log)
    log(scores_text(scores))
    if missing := scores.summary["missing"] + scores.summary["audit_missing"]:
        raise CxrforgeError(f"{missing:,} cases lack a reply. Run it again to ask for them.")
