"""Every sentence here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.reports.comparisons import read_comparisons
from pipeline.reports.mentions import read_mentions
from pipeline.reports.scene_graph import read_relations, region_boxes

EFFUSION = "pleural effusion"
WORDS = "no left effusion and , has increased stable without heart but or . : ( ) FINDINGS: é"


def read(report):
    return [
        (r["finding"], r["region"], r["change"])
        for r in read_comparisons(report)
        if not r["discard"]
    ]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The left effusion has decreased.", [(EFFUSION, "left lung", "improved")]),
        (
            "New right upper lobe consolidation.",
            [("consolidation", "right upper lung zone", "worsened")],
        ),
        ("The right pneumothorax is no longer seen.", [("pneumothorax", "right lung", "improved")]),
        (
            "No significant change in the 1.5 cm left apical nodule.",
            [("nodule", "left apical zone", "unchanged")],
        ),
        ("There is less pulmonary edema.", [("pulmonary edema", "both lungs", "improved")]),
        ("The left effusion is less conspicuous.", [(EFFUSION, "left lung", "improved")]),
        ("The left effusion is more prominent.", [(EFFUSION, "left lung", "worsened")]),
        ("Persistent left effusion.", [(EFFUSION, "left lung", "unchanged")]),
        ("The left effusion persists. No pneumothorax.", [(EFFUSION, "left lung", "unchanged")]),
        ("Persistent left effusion, slightly improved.", [(EFFUSION, "left lung", "improved")]),
        ("Moderate edema, slightly worse.", [("pulmonary edema", "both lungs", "worsened")]),
        (
            "Aeration at the right base has increased.",
            [("aeration", "right lower lung zone", "improved")],
        ),
        (
            "The right effusion is larger, while the left basilar atelectasis has improved.",
            [
                (EFFUSION, "right lung", "worsened"),
                ("atelectasis", "left lower lung zone", "improved"),
            ],
        ),
        (
            "Cardiomegaly and a left effusion are unchanged.",
            [
                ("cardiomegaly", "cardiac silhouette", "unchanged"),
                (EFFUSION, "left lung", "unchanged"),
            ],
        ),
        (
            "Stable cardiomegaly with a left effusion.",
            [("cardiomegaly", "cardiac silhouette", "unchanged")],
        ),
    ],
)
def test_plain_comparisons(sentence, expected):
    assert read(sentence) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "No new left effusion.",
        "Persistent left effusion. This has increased.",
        "No persistent left effusion.",
        "A left effusion is less likely.",
        "The left effusion is less well seen.",
        "Edema is less prominent on the left.",
        "The left effusion is less than the right.",
        "The right effusion is less prominent than the left.",
        "No new consolidation, or worsening right effusion.",
        "The left effusion has not improved.",
        "The left effusion may have increased.",
        "Possibly new right pneumothorax.",
        "The left effusion is stable to slightly decreased.",
        "The left effusion is unchanged since Monday, but has increased since admission.",
        "Increased opacity at the left base.",
        "The effusion is larger on the right.",
        "The drain in the left effusion is unchanged.",
        "Left effusion, stable pacemaker.",
        "Stable mediastinal clips.",
        "The effusion has increased.",
        "The left effusion is smaller than on the CT.",
        "Compared with the film from two years ago, the right pleural effusion has increased.",
        "Pulmonary edema has worsened since 2015.",
        "The left effusion has increased since 3/4/2019.",
        "The heart size has increased, which may be due to technique.",
        "Recommend a film to ensure resolution of the left pneumonia.",
    ],
)
def test_it_abstains(sentence):
    assert read(sentence) == []


def test_sections_and_wrapped_lines():
    report = (
        " WET READ: New left pneumothorax.\n ______\n           FINAL REPORT\n"
        " INDICATION:  Worsening right effusion.\n\n COMPARISON:  Radiograph ___.\n\n"
        " FINDINGS:  The small right pleural\n effusion has\n decreased.  No pneumothorax.\n\n"
        " RECOMMENDATION(S): Drain the new left effusion.\n"
    )
    assert read(report) == [(EFFUSION, "right lung", "improved")]
    assert read(report + " IMPRESSION: Right effusion has increased.") == []
    assert read(report.replace("Radiograph ___", "None")) == []
    assert read(report.replace("Radiograph ___", "Chest CT ___")) == []
    assert read(f" ADDENDUM: It was the left.\n{report}") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Chest x-ray showing a large left effusion", [(EFFUSION, "present", "left", "large")]),
        (
            "No effusion or pneumothorax.",
            [(EFFUSION, "absent", None, None), ("pneumothorax", "absent", None, None)],
        ),
        ("No large effusion.", [(EFFUSION, "unsure", None, None)]),
        ("A pneumothorax cannot be excluded.", [("pneumothorax", "unsure", None, None)]),
        ("The left effusion has resolved.", [(EFFUSION, "unsure", None, None)]),
        ("Large right and small left effusions.", [(EFFUSION, "present", "both", None)]),
        ("Mild increase in the left effusion.", [(EFFUSION, "present", "left", None)]),
    ],
)
def test_mentions(text, expected):
    assert list(read_mentions(text)) == expected


@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=25))
def test_any_text_is_read_without_failing(words):
    for row in read_comparisons(" ".join(words)):
        assert row["discard"] or row["change"] in ("improved", "worsened", "unchanged")
    assert all(
        mention.status in ("present", "absent", "unsure")
        for mention in read_mentions(" ".join(words))
    )


def graph(
    names=("worsened",),
    labels=("anatomicalfinding|yes|atelectasis",),
    box=(-20, 40, 400, 800),
    phrases=("Text.",),
):
    corners = dict(
        zip(("original_x1", "original_y1", "original_x2", "original_y2"), box, strict=True)
    )
    relation = {"bbox_name": "left lung", "object_id": "before_left lung", "phrase": "Text."}
    relation |= {"relationship_names": [f"comparison|yes|{name}" for name in names]}
    return {
        "objects": [{"bbox_name": "left lung"} | corners],
        "attributes": [{"bbox_name": "left lung", "phrases": list(phrases)}],
        "relationships": [
            relation | {"attributes": ["anatomicalfinding|yes|lung opacity", *labels]}
        ],
    }


HALF_SIZE = {"width": 500, "height": 500, "original_width": 1000, "original_height": 1000}


def test_a_relation_and_its_box_on_a_resized_film():
    boxes = region_boxes(graph(), HALF_SIZE)
    assert boxes == {"left lung": [0, 20, 200, 400]}
    (row,) = read_relations(graph(), boxes)
    assert (row["prior_image_id"], row["finding"], row["change"], row["discard"]) == (
        "before",
        "atelectasis",
        "worsened",
        None,
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"names": ("worsened", "improved")}, "conflict"),
        ({"labels": ("anatomicalfinding|no|pneumothorax",)}, "negated"),
        (
            {"labels": ("disease|yes|pneumonia", "anatomicalfinding|yes|atelectasis")},
            "two findings",
        ),
        ({"box": (10, 10, 10, 50)}, "no box"),
        ({"phrases": ()}, "no text"),
    ],
)
def test_relations_that_are_dropped(changes, reason):
    (row,) = read_relations(graph(**changes), region_boxes(graph(**changes), HALF_SIZE))
    assert reason in row["discard"]
