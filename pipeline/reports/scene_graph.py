"""Comparison relations and region boxes from one Chest ImaGenome scene graph."""

from collections import defaultdict

from pipeline.tables.schema import EDGES, Row

CHANGES = {"improved": "improved", "worsened": "worsened", "no change": "unchanged"}
FINDING_CATEGORIES = ("anatomicalfinding", "disease")
# Stated beside most findings in a lung, as their parent.
UMBRELLA = "lung opacity"
# What is compared when a region is named with no finding, as in "the hila are stable".
WHOLE_REGION = "appearance"


def region_boxes(graph: Row, image: Row) -> dict[str, list[float]]:
    """In the file's pixels and clipped to it. An empty box, or two that differ, count as none."""
    sizes = [
        (image[side], image[f"original_{side}"] or image[side]) for side in ("width", "height")
    ]
    boxes = defaultdict(set)
    for entry in graph["objects"]:
        edges = [entry.get(f"original_{edge}") for edge in ("x1", "y1", "x2", "y2")]
        if None not in edges:
            box = tuple(
                round(min(max(float(edge) * size / original, 0), size), 2)
                for edge, (size, original) in zip(edges, sizes * 2, strict=True)
            )
            if box[0] < box[2] and box[1] < box[3]:
                boxes[str(entry["bbox_name"])].add(box)
    return {name: list(*found) for name, found in boxes.items() if len(found) == 1}


def box_rows(boxes: dict[str, list[float]]) -> list[Row]:
    return [{"region": name} | dict(zip(EDGES, box, strict=True)) for name, box in boxes.items()]


def read_relations(graph: Row, boxes: dict[str, list[float]]) -> list[Row]:
    described = {
        entry["bbox_name"] for entry in graph["attributes"] if any(entry.get("phrases") or ())
    }
    rows = [_relation(relation) for relation in graph["relationships"]]
    changes = defaultdict(set)
    for row in rows:
        changes[row["region"]].add((row["finding"], row["change"]))
    for row in rows:
        rivals = {
            change
            for finding, change in changes[row["region"]]
            if {finding, row["finding"]} & {WHOLE_REGION, UMBRELLA} or finding == row["finding"]
        }
        reasons = {
            "its relations conflict": len(rivals) > 1,
            "the region has no box": row["region"] not in boxes,
            "the region has no text in the report": row["region"] not in described,
        }
        row["discard"] = row["discard"] or next((why for why, so in reasons.items() if so), None)
    return rows


def _relation(relation: Row) -> Row:
    names = {tuple(name.split("|", 2)) for name in relation["relationship_names"]}
    labels = [label.split("|", 2) for label in relation.get("attributes") or ()]
    stated = {(flag, name) for kind, flag, name in labels if kind in FINDING_CATEGORIES}
    present = {name for flag, name in stated if flag == "yes"}
    present = present - {UMBRELLA} or present
    changes = {CHANGES.get(name) if flag == "yes" else None for _, flag, name in names}
    about_a_device = any(kind in ("tubesandlines", "device") for kind, _, _ in labels)
    reasons = {
        "its relations conflict": len(changes) != 1 or None in changes,
        "it is negated": any(flag != "yes" for flag, _ in stated),
        "the change could belong to either of two findings": len(present) > 1,
        "it may be about a tube or a device": about_a_device,
    }
    return {
        "prior_image_id": str(relation["object_id"]).partition("_")[0],
        "region": str(relation["bbox_name"]),
        "finding": min(present, default=WHOLE_REGION).replace("/", " or "),
        "change": changes.pop() if len(changes) == 1 else None,
        "sentence": " ".join(str(relation.get("phrase") or "").split()),
        "discard": next((why for why, so in reasons.items() if so), None),
    }
