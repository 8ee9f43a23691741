"""Writes a suite for each collection alone, so that a collection's look is no clue to an answer."""

from collections import defaultdict
from dataclasses import replace

from pipeline.questions.suite import Draft, Material, Suite
from pipeline.tables.schema import Row


def write_by_source(suite: Suite, material: Material) -> Draft:
    sources: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for name, film in material.films.items():
        sources[film["source"]][name] = film
    if not any(sources):
        return suite.write(material)
    whole = Draft()
    for source in sorted(sources, key=str):
        draft = suite.write(replace(material, films=sources[source], source=source))
        whole.items += [item | {"source": source} for item in draft.items]
        whole.pictures |= draft.pictures
        whole.sampling += draft.sampling
        whole.comparisons += draft.comparisons
        whole.notes += [f"{source}: {note}" for note in draft.notes]
    return whole
