"""SLAKE's chest radiographs and their closed English questions."""

from collections import defaultdict
from pathlib import Path

from pipeline.common.text_files import read_text
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, ending, find_tables
from pipeline.sources.json_files import parsed
from pipeline.sources.listing import Layout, Listing, Record

# An image that is in several splits takes the first.
TABLES = ("train.json", "validate.json", "validation.json", "test.json")
TERMS = "SLAKE (Liu et al., ISBI 2021). CC BY 4.0."


def _tables(root: Path) -> list[Path]:
    return [table for table in find_tables(root, *TABLES) if '"q_lang"' in read_text(table)[:5000]]


def _read(download: Download) -> Listing:
    listing, present = Listing("SLAKE", TERMS), by_ending(download.files, 2)
    splits: dict[str, str] = {}
    questions: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for table in _tables(download.home):
        with parsed(download.use(table), "a list of SLAKE's questions") as entries:
            for entry in (each for each in entries if each["modality"] == "X-Ray"):
                image_id, answer = ending(entry["img_name"], 2), str(entry["answer"]).strip()
                splits.setdefault(image_id, table.stem.lower())
                # Knowledge questions ask about an organ, and not about the film.
                needs_image = entry.get("base_type") != "kvqa"
                if (
                    (entry["q_lang"], entry["answer_type"].strip()) == ("en", "CLOSED")
                    and answer
                    and needs_image
                ):
                    questions[image_id].add((entry["question"].strip(), answer))
    for image_id, split in splits.items():
        asked = tuple(sorted(questions[image_id]))
        listing.add(
            Record(image_id, present.get(image_id, ""), source_split=split, questions=asked),
            image_id,
        )
    return listing


SLAKE = Layout(50, lambda root: bool(_tables(root)), _read, "slake")
