"""Comparisons that a scene graph or a report states, each joined to its prior film."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline.questions.mmxu.candidate import Comparison, pair_fault
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row


def stated_candidates(material: Material) -> Iterator[Comparison]:
    prefix = f"{material.source}/" if material.source else ""
    statements = [r for r in material.tables.rows("statements") if r["image_id"].startswith(prefix)]
    if not statements:
        return
    graphed = material.tables.read("region_boxes", ["image_id"])["image_id"].unique().to_pylist()
    left_out = {*graphed, *(row["image_id"] for row in statements)} - material.films.keys()
    others = material.tables.by_image("images", left_out)
    images = material.films | {name: rows[0] for name, rows in others.items()}
    frontal = material.frontal_films
    studies = defaultdict(list)
    for film in frontal.values():
        studies[film["patient_id"], film["study_id"]].append(film)
    with_graph = {(images[name]["patient_id"], images[name]["study_id"]) for name in graphed}
    for row in statements:
        film = frontal.get(row["image_id"]) or images[row["image_id"]]
        patient, from_report = film["patient_id"], row["basis"] == "report"
        if from_report:
            prior = _of_the_same_view(studies[patient, film["previous_study_id"]], film)
        else:
            prior = frontal.get(row["prior_image_id"])
        reasons = {
            "the film is not a frontal one that may be sampled": row["image_id"] not in frontal,
            "the study has a scene graph": from_report
            and (patient, film["study_id"]) in with_graph,
            "the prior is absent, or it is not sure which it is": prior is None,
        }
        discard = row["discard"] or next((why for why, so in reasons.items() if so), None)
        region, finding, change = row["region"], row["finding"], row["change"]
        discard = discard or (pair_fault(prior, film) if prior else None)
        yield Comparison(
            row["basis"], film, prior, region, finding, change, discard, row["sentence"]
        )


def _of_the_same_view(films: list[Row], current: Row) -> Row | None:
    return min(films, key=lambda film: film["view"] != current["view"], default=None)
