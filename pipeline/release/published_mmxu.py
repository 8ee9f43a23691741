"""Reads questions in MMXU's published JSON Lines shape as rows of `items`."""

import json
import re
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import Row

PATIENT = re.compile(r"(?:^|/)p(\d{8})/")
CHANGES = {"worsen": "worsened", "no change": "unchanged"}
# The test file has no region field, but each question uses one of Chest ImaGenome's names.
REGION = re.compile(
    r"(?:right|left) (?:(?:upper|mid|lower) lung zone|apical zone|hilar structures"
    r"|costophrenic angle|hemidiaphragm|clavicle|lung)"
    r"|cardiac silhouette|(?:upper )?mediastinum|spine|aortic arch|trachea|carina"
)
KEYS = "id, content_type, question, options, answer, cur_image_path and prior_image_path"


def read_mmxu(path: Path) -> list[Row]:
    items = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            items += [_item(json.loads(line))] if line.strip() else []
        except (ValueError, KeyError, TypeError, AttributeError, IndexError):
            raise CxrforgeError(
                f"{path}, line {number}: expected one JSON object with {KEYS}, whose answer is "
                "one of its options' letters. Correct the line, or download the file again."
            ) from None
    if not items:
        raise CxrforgeError(f"{path} holds no questions. Download it again.")
    return items


def _item(entry: Row) -> Row:
    letters = sorted(entry["options"])
    current, prior = entry["cur_image_path"], entry["prior_image_path"]
    patient = PATIENT.search(current)
    return dict.fromkeys(ITEMS.names) | {
        "item_id": str(entry["id"]),
        "case_id": str(entry["id"]),
        "patient_id": patient[1] if patient else current,
        "split": "test",
        "suite": "mmxu",
        "task": "published",
        "path": "plain",
        "change": CHANGES.get(entry["content_type"], entry["content_type"]),
        "region": entry.get("related_region_name") or _region(entry["question"]),
        "turn": 0,
        "round": 0,
        "question": entry["question"].strip(),
        "options": [entry["options"][letter].strip() for letter in letters],
        "answer": [chr(ord("A") + letters.index(entry["answer"]))],
        "answer_boxes": [],
        "images": [prior if isinstance(prior, str) else prior[0], current],
        "tests": "image",
        "chance": 1 / len(letters),
        "evidence": "[]",
    }


def _region(question: str) -> str:
    return max(REGION.findall(question.lower()), key=len, default="other")
