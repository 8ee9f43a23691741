"""Writes a suite for each collection alone, so that a collection's look is no clue to an answer.

The training split is written apart too, since it has no limit on its cases.
"""

import sys
from collections import defaultdict
from dataclasses import replace

from pipeline.questions.suite import Draft, Material, Suite
from pipeline.tables.schema import Row

NO_LIMITS = {"cases_per_task": "all", "max_cases_per_patient": sys.maxsize}


def write_by_source(suite: Suite, material: Material) -> Draft:
    parts: dict[tuple[str | None, bool], dict[str, Row]] = defaultdict(dict)
    for name, film in material.films.items():
        parts[film["source"], material.settings.is_unlimited(film["split"])][name] = film
    if parts.keys() <= {(None, False)}:
        return suite.write(material)
    whole = Draft()
    for source, is_training in sorted(parts, key=lambda part: (part[1], str(part[0]))):
        settings = material.settings.model_copy(update=NO_LIMITS if is_training else {})
        films = parts[source, is_training]
        draft = suite.write(replace(material, films=films, source=source, settings=settings))
        for item in draft.items:
            item["source"] = source
        whole.items += draft.items
        whole.pictures |= draft.pictures
        whole.sampling += draft.sampling
        whole.comparisons += draft.comparisons
        where = ", ".join(filter(None, [source, "train split" if is_training else None]))
        whole.notes += [f"{where}: {note}" if where else note for note in draft.notes]
    return whole
