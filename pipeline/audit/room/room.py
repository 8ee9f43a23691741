"""The open room: the build as it now is, and what each reader may see of it."""

import threading
from collections import Counter
from pathlib import Path

from pipeline.audit import words
from pipeline.audit.room.database import Database
from pipeline.audit.room.exams import Exams
from pipeline.audit.room.library import CaseName, Library, build_state
from pipeline.audit.room.queues import Order, Queues, place_in
from pipeline.audit.room.refusals import RefusedError
from pipeline.audit.room.verifying import Verifying
from pipeline.tables.schema import Row


class Room:
    def __init__(self, folder: Path, source: Path | None = None) -> None:
        self._folder, self._source, self._opening = folder, source, threading.Lock()
        library = Library(folder, source)
        self._opened = library, Queues(library)
        self.database = Database(folder)
        self.exams = Exams(folder, source, self.database)

    @property
    def library(self) -> Library:
        return self._current()[0]

    def overview(self, reader: str) -> Row:
        library, queues = self._current()
        judged = Counter(case.task for case in queues.finished("mine", reader))
        disputed = self._visible(reader, queues.cases("adjudication", "", reader))
        ruled = queues.finished("adjudication", reader)
        tasks = [
            about
            | {"task": task, "suite": words.title(about["suite"]), "judged": judged[task]}
            | {"is_measured": library.is_measured(task)}
            for task, about in library.tasks.items()
        ]
        return {
            "reader": reader,
            "source": library.built.record["source"]["name"],
            "release": library.release and library.release.version,
            "tasks": sorted(tasks, key=_listing_order),
            "disputed": {"total": len(disputed), "open": len(set(disputed) - ruled)},
            "releases": [
                {"version": each.version, "suites": _suites(each.manifest)}
                for each in reversed(library.built.releases)
            ],
            "exams": self.exams.of(reader),
        }

    def place(self, reader: str, order: Order, case: CaseName) -> Row:
        queues = self._current()[1]
        cases = queues.cases(order, case.task, reader)
        visible = self._visible(reader, cases)
        return place_in(visible, queues.finished(order, reader), case)

    def find(self, reader: str, name: str) -> list[Row]:
        cases = self.library.find(name)
        visible = self._visible(reader, cases)
        if cases and not visible:
            raise _in_exam()
        return [case._asdict() | {"title": words.title(case.task)} for case in visible]

    def verifying(self, reader: str, case: CaseName, order: Order) -> Verifying:
        self.require_visible(reader, case)
        return Verifying(self.library, self.database, reader, case, order)

    def require_visible(self, reader: str, case: CaseName) -> None:
        if self.exams.hidden_films(reader) & self.library.films_behind(case):
            raise _in_exam()

    def _visible(self, reader: str, cases: list[CaseName]) -> list[CaseName]:
        """Even a case's place in a queue would tell her whether it is abnormal."""
        hidden, library = self.exams.hidden_films(reader), self.library
        return [c for c in cases if hidden.isdisjoint(library.films_of(c))] if hidden else cases

    def _current(self) -> tuple[Library, Queues]:
        with self._opening:
            if build_state(self._folder) != self._opened[0].state:
                library = Library(self._folder, self._source)
                self._opened = library, Queues(library)
            return self._opened


def _in_exam() -> RefusedError:
    return RefusedError("This film is in your exam. It opens again when you finish or end that.")


def _listing_order(task: Row) -> tuple[object, ...]:
    return not task["is_measured"], task["suite"], task["status"] == "experimental", task["title"]


def _suites(manifest: Row) -> dict[str, str]:
    return {name: words.title(name) for name in manifest["counts"]["suites"]}
