"""`manifest.json` and the dataset card: what a release holds and how it was made."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

import pipeline
from pipeline.fingerprint import code_digest, digest, file_digest
from pipeline.qc.rules import RuleBook
from pipeline.settings import Settings
from pipeline.sources.listing import Listing
from pipeline.tables.schema import FORMAT_VERSION, Row

CARD = Path(__file__).with_name("card.md.jinja")


@dataclass(frozen=True)
class Provenance:
    source: Path
    listing: Listing
    settings: Settings
    fingerprints: dict[str, str]


def count_items(items: list[Row]) -> dict[str, Any]:
    cases = {item["case_id"]: item["task"] for item in items}
    return {
        "items": len(items),
        "cases": len(cases),
        "patients": len({item["patient_id"] for item in items}),
        "cases_by_task": dict(sorted(Counter(cases.values()).items())),
        "items_by_split": dict(sorted(Counter(item["split"] for item in items).items())),
    }


def describe(
    version: str, items: list[Row], provenance: Provenance, rules: RuleBook
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "version": version,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "cxrforge": pipeline.__version__,
        "source": {
            "name": provenance.listing.name,
            "path": str(provenance.source),
            "terms": provenance.listing.terms,
            "images": len(provenance.listing.records),
            "absent": len(provenance.listing.absent),
        },
        "counts": count_items(items),
        "fingerprints": provenance.fingerprints
        | {
            "code": code_digest("**/*.py", "questions/**/*.toml"),
            "rules": digest(rules.model_dump()),
        },
        "settings": provenance.settings.model_dump(
            mode="json", exclude={"source", "out", "workers"}
        ),
        "rules": rules.model_dump(mode="json"),
    }


def dataset_card(manifest: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.from_string(CARD.read_text(encoding="utf-8")).render(manifest)


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
