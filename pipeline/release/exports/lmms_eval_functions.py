"""Prompts and scoring for lmms-eval. This file is copied into the export, and needs no cxrforge."""

import re
from string import ascii_uppercase
from typing import Any

Document = dict[str, Any]
LEADING_LETTER = re.compile(
    r"\W*(?:(?i:(?:the )?(?:final )?answer(?: is)?)\W*)?([A-Z])(?:\W*$|[.):*\n])"
)


def doc_to_visual(doc: Document) -> list[Any]:
    return [image.convert("RGB") for image in doc["images"]]


def doc_to_text(doc: Document, lmms_eval_specific_kwargs: object = None) -> str:
    options = [f"{a}. {text}" for a, text in zip(ascii_uppercase, doc["options"], strict=False)]
    return "\n".join([doc["question"], *options, "Answer with the letter of one option."])


def doc_to_target(doc: Document) -> str:
    return str(doc["answer"][0])


def process_results(doc: Document, results: list[str]) -> dict[str, float]:
    """A reply that starts with no letter and is no option's text counts as wrong."""
    reply, letter = results[0].strip(), doc_to_target(doc)
    right_text = doc["options"][ascii_uppercase.index(letter)]
    match = LEADING_LETTER.match(reply)
    same_text = reply.rstrip(".").lower() == right_text.rstrip(".").lower()
    return {"accuracy": float(match[1] == letter if match else same_text)}
