"""A task folder for lmms-eval's `--include_path`, with the single-turn choice items."""

import shutil
from pathlib import Path

import yaml

from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages, single_turn_choices
from pipeline.release.exports.parquet_with_images import write_with_images

FUNCTIONS = Path(__file__).with_name("lmms_eval_functions.py")
HOOKS = ("doc_to_visual", "doc_to_text", "doc_to_target", "process_results")


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    tasks = single_turn_choices(release, lambda item: f"cxrforge_{item['suite']}_{item['split']}")
    for name, items in tasks.items():
        write_with_images(folder / f"{name}.parquet", items, images)
        task = {
            "task": name,
            "dataset_path": "parquet",
            "dataset_kwargs": {"data_files": {"test": str(request.out / f"{name}.parquet")}},
            "test_split": "test",
            "output_type": "generate_until",
            "generation_kwargs": {"max_new_tokens": 64, "do_sample": False},
            "metric_list": [
                {"metric": "accuracy", "aggregation": "mean", "higher_is_better": True}
            ],
            "metadata": {"version": release.version},
        }
        hooks = "".join(f"{hook}: !function cxrforge_functions.{hook}\n" for hook in HOOKS)
        text = yaml.safe_dump(task, sort_keys=False) + hooks
        (folder / f"{name}.yaml").write_text(text, encoding="utf-8")
    shutil.copyfile(FUNCTIONS, folder / "cxrforge_functions.py")
    request.write_card(folder)
    return [
        *(f"{name}: {len(items):,} items" for name, items in sorted(tasks.items())),
        f"Run lmms-eval with --include_path {request.out} --tasks {','.join(sorted(tasks))}",
        *images.notes(),
    ]


LMMS_EVAL = Format("lmms-eval", _write)
