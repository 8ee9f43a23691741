"""Rad-ReStruct: structured questions on Open-I's frontal films."""

import re

from pipeline.sources.download import Download
from pipeline.sources.json_files import parsed
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.open_i import film_index

MAPPING = "id_to_img_mapping_frontal_reports.json"
TERMS = (
    "Rad-ReStruct (Pellegrini et al., MICCAI 2023), on Open-I's films, which are CC BY-NC-ND 4.0."
)
# A follow-up makes no sense without the questions before it.
LEANS_ON_HISTORY = re.compile(
    r"\b(other|more|further|another|it|its|this|that|these|they)\b", re.IGNORECASE
)


def _read(download: Download) -> Listing:
    listing, present = Listing("Rad-ReStruct", TERMS), film_index(download.files)
    table = download.use(download.tables(MAPPING)[0])
    with parsed(table, "an object from report ids to lists of images") as mapping:
        films = {str(report): [str(name) for name in names] for report, names in mapping.items()}
    for path in sorted(table.parent.glob("*_qa_pairs/[!.]*.json")):
        with parsed(download.use(path), "a list of Rad-ReStruct's questions") as entries:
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


RAD_RESTRUCT = Layout(52, lambda root: (root / MAPPING).is_file(), _read, "open_i")
