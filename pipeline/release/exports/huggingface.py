"""A folder that `datasets.load_dataset` opens offline, one configuration per suite."""

import json
from collections import defaultdict
from pathlib import Path

import yaml

from pipeline.release.exports import Format, Request
from pipeline.release.exports.croissant import croissant
from pipeline.release.exports.images import ExportedImages, plain_name
from pipeline.release.exports.parquet_with_images import write_with_images
from pipeline.release.manifest import dataset_card
from pipeline.tables.schema import Row


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    suites: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for item in release.items:
        suites[plain_name(item["suite"])][plain_name(item["split"])].append(item)
    configs: list[Row] = []
    for suite, splits in sorted(suites.items()):
        files = [
            {"split": split, "path": f"data/{suite}/{split}.parquet"} for split in sorted(splits)
        ]
        for file in files:
            write_with_images(folder / file["path"], splits[file["split"]], images)
        configs.append({"config_name": suite, "default": not configs, "data_files": files})
    front_matter = {
        "pretty_name": f"Chest radiograph reasoning benchmark {release.version}",
        "license": "other",
        "task_categories": ["visual-question-answering"],
        "configs": configs,
    }
    card = f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---\n\n"
    (folder / "README.md").write_text(
        card + dataset_card(release.manifest, False), encoding="utf-8"
    )
    metadata = croissant(release.manifest, folder, list(suites))
    (folder / "croissant.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
    return [
        f"{request.out}: {len(release.items):,} items, as {', '.join(sorted(suites))}",
        *images.notes(),
    ]


HUGGINGFACE = Format("huggingface", _write)
