"""Labels, reports and scene graphs that say what was simulated, in the real datasets' formats."""

import textwrap

from pipeline.imaging.arrays import Box
from pipeline.sources.chexpert_labels import FINDINGS
from pipeline.tables.schema import Row
from pipeline.training.demo.patients import UNFOLDED, Visit

LARGE_MM = 30
REPORT_WIDTH = 79
GRAPH_FRAME = 224
GRAPH_NAMES = {"right_lung": "right lung", "left_lung": "left lung", "heart": "cardiac silhouette"}


def labels(visit: Visit) -> Row:
    present = {
        "Cardiomegaly": _has_large_heart(visit),
        "Enlarged Cardiomediastinum": visit.anatomy.keys() >= UNFOLDED.keys(),
        "Lung Lesion": visit.nodule_mm > 0,
        "Pleural Effusion": visit.effusion_mm > 0,
    }
    row = dict.fromkeys(FINDINGS) | {name: float(found) for name, found in present.items()}
    return row | {"No Finding": None if any(present.values()) else 1.0}


def report(visit: Visit, prior: Visit | None) -> str:
    heart = "The heart is enlarged." if _has_large_heart(visit) else "The heart is normal in size."
    findings = [heart, _nodule_sentence(visit, prior), effusion_sentence(visit, prior)]
    sections = {
        "INDICATION": "___ with a simulated cough. This report is invented.",
        "COMPARISON": "Chest radiograph ___." if prior else "None.",
        "FINDINGS": " ".join([*filter(None, findings), "No pneumothorax."]),
    }
    paragraphs = [
        textwrap.fill(f"{name}:  {text}", REPORT_WIDTH, initial_indent=" ", subsequent_indent=" ")
        for name, text in sections.items()
    ]
    return "\n \n".join([f"{'FINAL REPORT':>45}", *paragraphs]) + "\n"


def effusion_sentence(visit: Visit, prior: Visit | None) -> str:
    if not visit.effusion_mm:
        return "There is no pleural effusion."
    return _sentence(
        "left pleural effusion", visit.effusion_mm, prior.effusion_mm if prior else None
    )


def scene_graph(
    film: Row, boxes: dict[str, Box], visit: Visit, prior: tuple[str, Visit] | None
) -> Row:
    """`film` is the row of the metadata table; `prior` is the last film's id and visit."""
    image_id, scale = film["dicom_id"], GRAPH_FRAME / max(film["Rows"], film["Columns"])
    objects = []
    for structure, box in boxes.items():
        edges = dict(zip(("x1", "y1", "x2", "y2"), box, strict=True))
        edges |= {"width": box.width, "height": box.height}
        name = GRAPH_NAMES[structure]
        objects.append(
            {"object_id": f"{image_id}_{name}", "bbox_name": name}
            | {edge: round(value * scale) for edge, value in edges.items()}
            | {f"original_{edge}": value for edge, value in edges.items()}
        )
    phrase = effusion_sentence(visit, prior[1] if prior else None)
    stated = ["anatomicalfinding|yes|pleural effusion", "nlp|yes|abnormal"]
    region = {"bbox_name": "left lung", "object_id": f"{image_id}_left lung"}
    graph = {
        "image_id": image_id,
        "patient_id": film["subject_id"],
        "study_id": film["study_id"],
        "viewpoint": visit.view,
        "objects": objects,
        "attributes": [region | {"left lung": True, "attributes": [stated], "phrases": [phrase]}],
        "relationships": [],
    }
    if prior:
        growth = visit.effusion_mm - prior[1].effusion_mm
        change = "worsened" if growth > 0 else "improved" if growth < 0 else "no change"
        graph["relationships"].append(
            {
                "relationship_id": f"{film['study_id']}.1",
                "relationship_names": [f"comparison|yes|{change}"],
                "bbox_name": "left lung",
                "attributes": stated,
                "phrase": phrase,
                "subject_id": region["object_id"],
                "object_id": f"{prior[0]}_left lung",
            }
        )
    return graph


def _nodule_sentence(visit: Visit, prior: Visit | None) -> str | None:
    if not visit.nodule_mm:
        return None
    return _sentence("right lung nodule", visit.nodule_mm, prior.nodule_mm if prior else None)


def _sentence(what: str, size: float, before: float | None) -> str:
    described = f"{'large' if size >= LARGE_MM else 'small'} {what}"
    if not before:
        return f"There is a {'' if before is None else 'new '}{described}."
    change = "has increased" if size > before else "has decreased" if size < before else "is stable"
    return f"The {described} {change} since the previous radiograph."


def _has_large_heart(visit: Visit) -> bool:
    return visit.ctr >= (0.55 if visit.view == "AP" else 0.5)
