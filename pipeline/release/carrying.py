"""Carries a release's cases into the next one, so that new films add cases and displace none.

Each suite writes a fresh sample, which is used for a task if it repeats every released case that
still stands. Otherwise the released cases are kept as they are, and the suite writes once more,
on the films that they leave free. Two balanced sets make a balanced one.
"""

from collections import ChainMap, Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pipeline.common.fingerprint import digest
from pipeline.questions.by_source import write_by_source
from pipeline.questions.suite import REJECTED, Barred, Draft, Material, Suite
from pipeline.questions.verified import UNVERIFIED, heeding_verdicts
from pipeline.release.balance import Balance
from pipeline.release.cases import Case, as_cases, grouped
from pipeline.release.parent import Lineage, Parent
from pipeline.release.standing import Grounds, key_faults, recipe
from pipeline.settings import ReleaseSettings
from pipeline.tables.schema import Row

FILM_GONE = "its film is no longer sampled"
CHANGED = "its film, finding or threshold changed"
REWORKED = "its task's code, wording, rules or seed changed"
KEY_FAILS = "its key no longer follows from the tables"
OVER_LIMIT = "its task had more cases than the settings now allow"
FOR_BALANCE = "a case that balanced it left, and no film could replace that one"
NO_PLACE = "released cases are kept, and leave it no balanced place"
COMPARISON = ("image_id", "prior_image_id", "basis", "region", "finding")


def write_suite(suite: Suite, material: Material, parent: Parent | None, lineage: Lineage) -> Draft:
    """Also enters in `lineage` what the next release will need to know."""
    suite = heeding_verdicts(suite)
    lineage.recipes[suite.name] = recipe(suite.name, material)

    def write(part: Material) -> Draft:
        draft = suite.write(part)
        fresh = grouped(as_cases(draft.items), _task)
        for task, cases in fresh.items():
            lineage.samples[_sample_name(suite, part, task)] = _sample_digest(cases)
        if parent and part.films:
            return _Carrier(suite, part, parent, lineage, draft, fresh).carry()
        return draft

    draft = write_by_source(Suite(suite.name, write), material)
    cases = as_cases(draft.items)
    grounds = Grounds(cases, material, draft.pictures)
    for case in cases:
        grounds.mark_basis(case)
        lineage.states[case["case_id"]] = grounds.state(case)
        lineage.splits.update((f["patient_id"], f["split"]) for f in grounds.films(case) if f)
    return draft


@dataclass
class _Carrier:
    """For one suite, within one collection and one side of the training split."""

    suite: Suite
    material: Material
    parent: Parent
    lineage: Lineage
    draft: Draft
    # The draft's cases, by task.
    fresh: dict[str, list[Case]]
    # Released cases that cannot be kept, with the reason.
    left: dict[Case, str] = field(default_factory=dict)

    def carry(self) -> Draft:
        released = grouped(
            filter(self._is_in_part, self.parent.cases.get(self.suite.name, [])), _task
        )
        if not released:
            return self.draft
        reworked = self._reworked(released)
        self.left = {case: REWORKED for task in reworked for case in released[task]}
        grounds = Grounds(self._standing(_all(released)), self.material, self.parent.pictures)
        for task in released.keys() - reworked:
            self._test_grounds(released[task], grounds)
        differing = [task for task, cases in released.items() if self._differs(task, cases)]
        self._test_keys([case for task in differing for case in self._standing(released[task])])
        held = {
            task: self._mended(task, released[task])
            for task in differing
            if self._differs(task, released[task])
        }
        lost = {case["task"] for case in self.left}
        added = self._additions({t: held[t] for t in held if t in lost or self._has_news(t)})
        final = dict(self.fresh)
        for task, cases in held.items():
            own = [grounds.refreshed(case) for case in cases] + added.get(task, [])
            final[task] = sorted(own, key=lambda case: (_form(case), case["image_id"]))
        return self._finished(_all(final) if held else as_cases(self.draft.items), _all(released))

    def _is_in_part(self, case: Case) -> bool:
        same_side = self.material.settings.is_unlimited(case["split"]) == self.material.is_training
        return same_side and case["source"] == self.material.source

    def _reworked(self, tasks: Iterable[str]) -> list[str]:
        """Those that today's code, wording and settings would ask otherwise on the parent's films.

        So an upgrade or an edit costs only the tasks that it really changes.
        """
        name, films, then = self.suite.name, self.material.films, self.parent.lineage
        if then.recipes.get(name) == self.lineage.recipes[name]:
            return []
        if name not in then.recipes:
            return list(tasks)
        old_ids, sample = self.parent.image_ids(), self.fresh
        old_films = {image_id: film for image_id, film in films.items() if image_id in old_ids}
        if len(old_films) < len(films):
            draft = self.suite.write(replace(self.material, films=old_films))
            sample = grouped(as_cases(draft.items), _task)
        return [
            task
            for task in tasks
            if then.samples.get(_sample_name(self.suite, self.material, task))
            != _sample_digest(sample.get(task, []))
        ]

    def _test_grounds(self, cases: list[Case], grounds: Grounds) -> None:
        """`cases` are one task's."""
        settings, verified = self.material.settings, self.material.verified
        over_limit = _is_over_limit(cases, settings)
        for case in cases:
            if None in grounds.films(case):
                self.left[case] = FILM_GONE
            elif grounds.is_rejected(case):
                self.left[case] = REJECTED
            elif settings.verified_only and (case["task"], case["image_id"]) not in verified:
                self.left[case] = UNVERIFIED
            elif grounds.state(case) != self.parent.lineage.states.get(case["case_id"]):
                self.left[case] = CHANGED
            elif over_limit:
                self.left[case] = OVER_LIMIT

    def _test_keys(self, cases: list[Case]) -> None:
        if not cases:
            return
        items = [item for case in cases for item in case.items]
        owners = {item["item_id"]: case for case in cases for item in case.items}
        for fault in key_faults(items, self.material, self.parent.pictures):
            if case := owners.get(fault.partition(" ")[0]):
                self.left[case] = KEY_FAILS

    def _standing(self, cases: list[Case]) -> list[Case]:
        return [case for case in cases if case not in self.left]

    def _differs(self, task: str, released: list[Case]) -> bool:
        """Whether the fresh sample lacks or alters a case that stands."""
        asked = {case.asked for case in self.fresh.get(task, [])}
        return any(case.asked not in asked for case in self._standing(released))

    def _has_news(self, task: str) -> bool:
        """Without this, a rebuild could find more cases among the very same films."""
        then = self.parent.lineage.samples.get(_sample_name(self.suite, self.material, task))
        return then != (_sample_digest(self.fresh[task]) if task in self.fresh else None)

    def _mended(self, task: str, released: list[Case]) -> list[Case]:
        films = ChainMap(self.material.films, self.parent.films)
        cap, held = self.material.settings.max_cases_per_patient, []
        offered = grouped(self.fresh.get(task, []), _form)
        for form, cases in grouped(released, _form).items():
            standing = self._standing(cases)
            if len(standing) < len(cases):
                used = {case["image_id"] for case in standing}
                spare = [case for case in offered[form] if case["image_id"] not in used]
                standing, leaving = Balance(cases, films).mend(standing, spare, cap)
                self.left |= dict.fromkeys(leaving, FOR_BALANCE)
            held += standing
        return held

    def _additions(self, held: dict[str, list[Case]]) -> dict[str, list[Case]]:
        """New cases for those of these tasks that have room."""
        material, settings = self.material, self.material.settings
        held = {t: own for t, own in held.items() if _size(own) < settings.case_limit}
        if not held:
            return {}
        closed = self.fresh.keys() - held.keys()
        used = {(case["task"], case["image_id"]) for case in _all(held)}
        counts = Counter((case["task"], _form(case), case["patient_id"]) for case in _all(held))
        cap = settings.max_cases_per_patient
        capped = {(task, patient) for (task, _, patient), count in counts.items() if count >= cap}

        def is_barred(task: str, image_id: str) -> bool:
            patient = material.films.get(image_id, {}).get("patient_id")
            is_taken = task in closed or (task, image_id) in used or (task, patient) in capped
            return is_taken or (task, image_id) in material.rejected

        kept = frozenset(case["case_id"] for case in _all(held))
        more = self.suite.write(replace(material, rejected=Barred(is_barred), kept=kept))
        self.draft.pictures |= more.pictures
        added: dict[str, list[Case]] = {task: [] for task in held}
        offered = grouped(as_cases(more.items), lambda case: (case["task"], _form(case)))
        for (task, form), cases in offered.items():
            if task not in held:
                continue
            allowed = []
            for case in cases:
                patient = task, form, case["patient_id"]
                if counts[patient] < cap and (task, case["image_id"]) not in used:
                    counts[patient] += 1
                    allowed.append(case)
            balance = Balance(cases, material.films)
            room = settings.case_limit - sum(_form(case) == form for case in held[task])
            added[task] += balance.within(balance.mend(allowed, [], cap)[0], room)
        return added

    def _finished(self, cases: list[Case], released: list[Case]) -> Draft:
        asked, ids = {case.asked for case in cases}, {case["case_id"] for case in cases}
        left = {case: why for case, why in self.left.items() if case.asked not in asked}
        items = [item for case in cases for item in case.items]
        pictures = ChainMap(self.draft.pictures, self.parent.pictures)
        paths = (path for item in items for path in item["images"] if path in pictures)
        gone = {case: why for case, why in left.items() if case["case_id"] not in ids}
        self.lineage.left.update((case["case_id"], why) for case, why in left.items())
        return Draft(
            items,
            {path: pictures[path] for path in paths},
            _sampling(self.draft.sampling, cases, gone),
            _comparisons(self.draft.comparisons, cases, gone),
            self._notes(cases, released, left),
        )

    def _notes(self, cases: list[Case], released: list[Case], left: dict[Case, str]) -> list[str]:
        name, version = self.suite.name, self.parent.version
        notes, fresh = list(self.draft.notes), _all(self.fresh)
        if Counter(map(_task, cases)) != Counter(map(_task, fresh)):
            notes = [f"In a fresh sample, {note}" for note in notes]
            notes.append(
                f"{name} has {len(cases):,} cases, with those kept from {version}. A fresh sample "
                f"(--fresh) would have {len(fresh):,}."
            )
        if left:
            reasons = sorted(Counter(left.values()).items())
            notes.append(
                f"{name} keeps {len(released) - len(left):,} of the {len(released):,} cases of "
                f"{version}. Why the others left: "
                f"{'; '.join(f'{why} ({count:,})' for why, count in reasons)}."
            )
        return notes


def _sampling(rows: list[Row], cases: list[Case], gone: dict[Case, str]) -> list[Row]:
    """The fresh sample's table, made true of the cases that are released."""
    chosen = {(case["task"], case["image_id"]) for case in cases}
    discards = {(row["task"], row["image_id"]): row["discard"] or NO_PLACE for row in rows}
    discards |= {(case["task"], case["image_id"]): why for case, why in gone.items()}
    return [
        {"image_id": name, "task": task, "discard": None if (task, name) in chosen else why}
        for (task, name), why in discards.items()
    ]


def _comparisons(rows: list[Row], cases: list[Case], gone: dict[Case, str]) -> list[Row]:
    def cited(case: Case) -> list[tuple[object, ...]]:
        evidence = case.evidence if rows else []
        return [tuple(map(r.get, COMPARISON)) for r in evidence if r["table"] == "comparisons"]

    discards: dict[tuple[object, ...], str | None] = {
        key: why for case, why in gone.items() for key in cited(case)
    }
    discards |= {key: None for case in cases for key in cited(case)}
    for row in rows:
        row["discard"] = discards.get(tuple(map(row.get, COMPARISON)), row["discard"] or NO_PLACE)
    return rows


def _is_over_limit(cases: list[Case], settings: ReleaseSettings) -> bool:
    most = max(Counter((_form(case), case["patient_id"]) for case in cases).values())
    return _size(cases) > settings.case_limit or most > settings.max_cases_per_patient


def _size(cases: list[Case]) -> int:
    """What counts toward a task's limit."""
    return max(Counter(map(_form, cases)).values(), default=0)


def _form(case: Case) -> str:
    """A task may ask about one film in several forms, such as MMXU's plain and staged."""
    return case["path"] or ""


def _task(case: Case) -> str:
    return case["task"]


def _all(by_task: dict[str, list[Case]]) -> list[Case]:
    return [case for cases in by_task.values() for case in cases]


def _sample_name(suite: Suite, part: Material, task: str) -> str:
    return "/".join([part.source or "", "train" if part.is_training else "", suite.name, task])


def _sample_digest(cases: list[Case]) -> str:
    return digest([case.asked for case in cases])
