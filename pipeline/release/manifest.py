"""`manifest.json` and the dataset card: what a release holds and how it was made."""

import json
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2

import pipeline
from pipeline.common.fingerprint import digest, file_digest, package_digest
from pipeline.common.remote import without_secrets
from pipeline.readings.table import left_out_cases
from pipeline.release.contents import Contents
from pipeline.release.gate.run import Gate
from pipeline.release.gate.verdicts import describe_gate, weak_tasks
from pipeline.release.stored import MANIFEST, StoredRelease
from pipeline.tables.schema import FORMAT_VERSION, Row

# Settings that say where and how fast, and not what.
HOW_IT_WAS_RUN: dict[str, Any] = dict.fromkeys(("source", "out", "workers", "dask"), True) | {
    "images": {"max_seconds"},
    "segmenter": {"batch_size"},
}
# Those that decode, measure and draw, so that another version can give another result.
LIBRARIES = (
    "numpy",
    "onnxruntime",
    "onnxruntime",
    "opencv-python-headless",
    "pillow",
    "pydicom",
    "pylibjpeg-libjpeg",
    "pylibjpeg-openjpeg",
    "scikit-learn",
    "scipy",
    "timm",
    "torch",
)
CARD = Path(__file__).with_name("card.md.jinja")


def count_items(items: list[Row]) -> Row:
    by_task = defaultdict(list)
    for item in items:
        by_task[item["suite"], item["task"]].append(item["case_id"])
    suites: dict[str, Row] = defaultdict(dict)
    for (suite, task), cases in sorted(by_task.items()):
        suites[suite][task] = {"cases": len(set(cases)), "items": len(cases)}
    return {
        "items": len(items),
        "cases": len({item["case_id"] for item in items}),
        "patients": len({item["patient_id"] for item in items}),
        "suites": dict(suites),
        "items_by_split": dict(sorted(Counter(item["split"] for item in items).items())),
        "items_by_source": dict(Counter(item["source"] for item in items if item.get("source"))),
    }


def describe(version: str, contents: Contents, gate: Gate, previous: StoredRelease | None) -> Row:
    provenance, rules = contents.provenance, contents.material.rules
    settings = provenance.settings.model_dump(mode="json", exclude=HOW_IT_WAS_RUN)
    if language_model := settings["release"]["language_model"]:
        language_model["url"] = without_secrets(language_model["url"])
    return {
        "format_version": FORMAT_VERSION,
        "version": version,
        "previous": previous.version if previous else None,
        "parent": contents.parent,
        "sequence": previous.manifest["sequence"] + 1 if previous else 1,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "cxrforge": pipeline.__version__,
        "libraries": _library_versions(),
        "restricted": provenance.restricted,
        "pixels": True,
        "source": {
            "name": provenance.listing.name,
            "path": str(provenance.source),
            "terms": provenance.listing.terms,
            "images": len(provenance.listing.records),
            "absent": len(provenance.listing.absent),
            "collections": provenance.listing.collections(),
        },
        "counts": count_items(contents.items) | {"films": len(contents.films)},
        "reviews": contents.acceptance,
        "agreement": provenance.agreement,
        "profile": contents.profile,
        "notes": contents.notes,
        "fingerprints": provenance.fingerprints
        | {
            "code": package_digest(),
            "rules": digest(rules.model_dump()),
            "rejections": digest(sorted(left_out_cases(provenance.reviews))),
            "content": contents.fingerprint,
        },
        "settings": settings,
        "rules": rules.model_dump(mode="json"),
        "keys_checked": len(contents.items),
        "gate": gate.as_manifest(),
    }


def _library_versions() -> dict[str, str]:
    """One that conda installed under another name is left out."""
    return {n: found.version for n in LIBRARIES for found in metadata.distributions(name=n)}


def write_manifest(folder: Path, manifest: Row) -> None:
    """With the card, and the checksums of all that is in the folder."""
    (folder / "README.md").write_text(dataset_card(manifest), encoding="utf-8")
    sealed = manifest | {"checksums": checksums(folder)}
    (folder / MANIFEST).write_text(json.dumps(sealed, indent=2) + "\n", encoding="utf-8")


def dataset_card(manifest: Row, with_files: bool = True) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["plain"] = _as_plain_text
    template = environment.from_string(CARD.read_text(encoding="utf-8"))
    gate = manifest["gate"]
    return template.render(
        manifest,
        with_files=with_files,
        gate_summary=describe_gate(gate),
        weak=weak_tasks(gate),
        tried={(result["suite"], result["task"]) for result in gate["results"]},
    )


def _as_plain_text(text: str) -> str:
    """For a reader's name in a Markdown table."""
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", " ".join(text.split()))


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(
        path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST
    )
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
