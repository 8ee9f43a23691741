"""One release after another, in memory: nothing is drawn, and the gate is left to the caller."""

from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from pipeline.questions import all_suites
from pipeline.questions.suite import Draft
from pipeline.release.carrying import write_suite
from pipeline.release.cases import as_cases
from pipeline.release.parent import Lineage, Parent
from pipeline.release.standing import key_faults
from pipeline.tables.release_schema import ITEMS


class Night(NamedTuple):
    draft: Draft
    parent: Parent

    @property
    def cases(self):
        """The opening item of each, by image id, with `right`, the text of its key."""
        opening = (item for item in self.draft.items if item["turn"] == 0)
        return {
            item["image_id"]: item | {"right": item["options"][ord(item["answer"][0]) - 65]}
            for item in opening
        }

    def discard(self, image_id):
        return next(row["discard"] for row in self.draft.sampling if row["image_id"] == image_id)


def night(suite, material, before=None, **changes):
    material, lineage = replace(material, **changes), Lineage()
    draft = write_suite(all_suites()[suite], material, before and before.parent, lineage)
    assert list(key_faults(draft.items, material, draft.pictures)) == []
    draft.items = pa.Table.from_pylist(draft.items, ITEMS).to_pylist()
    cases = {suite: as_cases(draft.items)}
    films = material.films
    return Night(draft, Parent("1.0.0", lineage, cases, films, draft.pictures, lambda: films))
