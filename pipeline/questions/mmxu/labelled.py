"""Findings that came or went between adjacent studies, by the source's own labels.

Silence is no evidence: each film's label must say present or absent.
"""

from collections import defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from pipeline.questions.labels import Relations
from pipeline.questions.mmxu.candidate import LABELS, Comparison, pair_fault
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row

# By the status on the prior, then on the current film.
CHANGES = {
    ("absent", "present"): "new",
    ("present", "absent"): "resolved",
    ("present", "present"): "persistent",
    ("absent", "absent"): "absent",
}
Statuses = dict[str, str]


def labelled_candidates(material: Material) -> Iterator[Comparison]:
    if not material.tables.read("labels", ["image_id"], pc.field("status") == "absent").num_rows:
        return
    ontology = material.rules.findings
    relations, statuses = Relations(ontology), _statuses(material)
    asked = {name for name, term in ontology.terms.items() if term.asked}
    for prior, film in _adjacent_films(material):
        both = statuses[prior["image_id"]], statuses[film["image_id"]]
        for finding in sorted(asked.intersection(*both)):
            if not (change := CHANGES.get((both[0][finding], both[1][finding]))):
                continue
            # An effusion that is called absent beside an opacity may only have been renamed.
            is_arguable = any(
                own[finding] == "absent" and own.get(other, "absent") != "absent"
                for own in both
                for other in relations.related[finding]
            )
            reasons = {
                "the finding seldom comes or goes": finding in material.rules.change.labels.lasting,
                "the films are not of one view": prior["view"] != film["view"],
                "a film without it has a finding that resembles it": is_arguable,
            }
            discard = pair_fault(prior, film) or next(
                (why for why in reasons if reasons[why]), None
            )
            yield Comparison(LABELS, film, prior, None, finding, change, discard)


def _statuses(material: Material) -> dict[str, Statuses]:
    """By image id and term. Two labels that disagree on one term make it uncertain."""
    found: dict[str, Statuses] = defaultdict(dict)
    for row in material.tables.rows("labels", ["image_id", "finding", "status"]):
        own, term = found[row["image_id"]], material.rules.findings.term(row["finding"])
        own[term] = row["status"] if own.get(term, row["status"]) == row["status"] else "uncertain"
    return found


def _adjacent_films(material: Material) -> Iterator[tuple[Row, Row]]:
    """One pair for each study, of one view if there is such a pair."""
    studies = defaultdict(list)
    for film in material.frontal_films.values():
        studies[film["patient_id"], film["study_id"]].append(film)
    for (patient, _), films in studies.items():
        priors = studies.get((patient, films[0]["previous_study_id"]), [])
        if pairs := [(prior, film) for film in films for prior in priors]:
            yield min(pairs, key=lambda pair: pair[0]["view"] != pair[1]["view"])
