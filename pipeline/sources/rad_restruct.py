"""Rad-ReStruct: structured questions on Open-I's frontal films."""

import re
from pathlib import Path

from pipeline.sources.json_files import parsed
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.open_i import film_index

MAPPING = "id_to_img_mapping_frontal_reports.json"
FOLDERS = (".", "radrestruct", "data/radrestruct")
TERMS = (
    "Rad-ReStruct (Pellegrini et al., MICCAI 2023), on Open-I's films, which are CC BY-NC-ND 4.0."
)
# A follow-up makes no sense without the questions before it.
LEANS_ON_HISTORY = re.compile(
    r"\b(other|more|further|another|it|its|this|that|these|they)\b", re.IGNORECASE
)


def _folder(root: Path) -> Path | None:
    return next((root / name for name in FOLDERS if (root / name / MAPPING).is_file()), None)


def _read(root: Path, files: list[str]) -> Listing:
    listing, present, folder = Listing("Rad-ReStruct", TERMS), film_index(files), _folder(root)
    assert folder is not None
    with parsed(folder / MAPPING, "an object from report ids to lists of images") as mapping:
        films = {str(report): [str(name) for name in names] for report, names in mapping.items()}
    for path in sorted(folder.glob("*_qa_pairs/[!.]*.json")):
        with parsed(path, "a list of Rad-ReStruct's questions") as entries:
            questions = {
                (question.strip(), answers[0])
                for question, answers, _, info in entries
                if sorted(info["options"]) == ["no", "yes"]
                and answers in (["yes"], ["no"])
                and not LEANS_ON_HISTORY.search(question)
            }
        for image_id in films.get(path.stem, ()):
            record = Record(
                image_id,
                present.get(image_id, ""),
                patient_id=path.stem,
                study_id=path.stem,
                source_split=path.parent.name.partition("_")[0],
                questions=tuple(sorted(questions)),
            )
            listing.add(record, image_id)
    return listing


RAD_RESTRUCT = Layout(52, lambda root: _folder(root) is not None, _read)
