"""The orders in which a reader goes through cases."""

from collections.abc import Iterable
from functools import cache
from typing import Literal

import pyarrow.compute as pc

from pipeline.audit.room.library import CaseName, Library
from pipeline.common.fingerprint import digest, stable_fraction
from pipeline.readings.verdict import Verdict, is_ruling, outcome
from pipeline.tables.schema import Row

# The first three are of one task. "id" is a case that was looked up, and is in no queue.
Order = Literal["priority", "random", "failed", "adjudication", "mine", "id"]


class Queues:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._of_task = cache(self._ordered)

    def cases(self, order: Order, task: str, reader: str) -> list[CaseName]:
        if order == "adjudication":
            return self._disputed()
        if order == "mine":
            return self._worked_on(reader)
        return (
            [] if order == "id" or task not in self._library.tasks else self._of_task(order, task)
        )

    def finished(self, order: Order, reader: str) -> set[CaseName]:
        """The cases with her verdict, or in adjudication anybody's ruling, that has not lapsed."""
        given = [
            (case, verdict)
            for case, verdicts in self._verdicts().items()
            for verdict in verdicts
            if (is_ruling(verdict) if order == "adjudication" else verdict.reader == reader)
        ]
        current = self._library.tokens({case for case, _ in given})
        # The stored token of a corrected case is one reader's, and says nothing of another's.
        corrected = {(each.task, each.image_id) for each in self._library.readers().corrections}
        return {case for case, v in given if v.token == current[case] or case in corrected}

    def _verdicts(self) -> dict[CaseName, list[Verdict]]:
        library = self._library
        return {
            CaseName(task, library.ids_by_digest[film]): verdicts
            for (task, film), verdicts in library.readers().verdicts.items()
            if film in library.ids_by_digest and task in library.tasks
        }

    def _disputed(self) -> list[CaseName]:
        """Those that have been ruled on stay, so that a ruling can be found and taken back."""
        by_case = self._verdicts()
        current = self._library.tokens(by_case)
        return sorted(
            case
            for case, verdicts in by_case.items()
            if any(map(is_ruling, verdicts)) or outcome(verdicts, current[case]) == "disputed"
        )

    def _worked_on(self, reader: str) -> list[CaseName]:
        """The latest first."""
        library = self._library
        times = {
            CaseName(each.task, each.image_id): each.time
            for each in library.readers().corrections
            if each.reader == reader
            and each.task in library.tasks
            and digest(each.image_id) in library.ids_by_digest
        }
        times |= {
            case: verdict.time
            for case, verdicts in self._verdicts().items()
            for verdict in verdicts
            if verdict.reader == reader
        }
        return sorted(times, key=times.__getitem__, reverse=True)

    def _ordered(self, order: Order, task: str) -> list[CaseName]:
        """The same for every reader, so that readers who each do a part of it overlap."""
        library = self._library
        released = {case.image_id for case in library.released if case.task == task}
        if not library.is_measured(task):
            return [] if order == "failed" else _shuffled(task, released)
        findings = self._findings(task)
        passed = [row for row in findings if row["qc_passed"]]
        if order == "failed":
            unfit = self._failed_image_qc()
            failed = (row["image_id"] for row in findings if not row["qc_passed"])
            return _shuffled(task, (film for film in failed if film not in unfit))
        if order == "random":
            clear = (
                r["image_id"] for r in passed if r["label"] is not None and not r["borderline"]
            )
            # A release of verified cases says nothing of how often the pipeline is right.
            is_sample = (
                released and library.release and not _is_verified_only(library.release.manifest)
            )
            return _shuffled(task, released if is_sample else clear)
        rank = {
            row["image_id"]: (_is_plainly_normal(row), row["image_id"] not in released)
            for row in passed
        }
        return sorted(_shuffled(task, rank), key=lambda case: rank[case.image_id])

    def _findings(self, task: str) -> list[Row]:
        columns = ["image_id", "label", "abnormal", "borderline", "qc_passed"]
        return list(self._library.tables.rows("findings", columns, pc.field("task") == task))

    def _failed_image_qc(self) -> set[str]:
        where = pc.field("task").is_null() & ~pc.field("passed")
        return set(self._library.tables.read("qc", ["image_id"], where)["image_id"].to_pylist())


def _is_plainly_normal(finding: Row) -> bool:
    return finding["abnormal"] is False and not finding["borderline"]


def _is_verified_only(manifest: Row) -> bool:
    return bool(manifest["settings"]["release"].get("verified_only"))


def _shuffled(task: str, image_ids: Iterable[str]) -> list[CaseName]:
    """A case keeps its place among the others when a rebuild adds or removes some."""
    cases = (CaseName(task, image_id) for image_id in image_ids)
    return sorted(cases, key=lambda case: stable_fraction("reading", *case))


def place_in(cases: list[CaseName], done: set[CaseName], case: CaseName) -> Row:
    """Where a case is in its queue. If it is not in it, the reader stands before the first."""
    at = cases.index(case) if case in cases else -1
    open_cases = (each for each in cases[at + 1 :] + cases[: max(at, 0)] if each not in done)
    neighbours = {
        "previous": cases[at - 1] if at > 0 else None,
        "next": cases[at + 1] if at + 1 < len(cases) else None,
        "next_open": next(open_cases, None),
    }
    counts = {"position": at + 1, "total": len(cases), "done": len(done.intersection(cases))}
    return counts | {name: each and each._asdict() for name, each in neighbours.items()}
