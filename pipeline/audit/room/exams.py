"""The exams that readers have begun. Each is an ordinary run in `DIR/evaluations`."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
from pydantic import BaseModel, Field

from pipeline.audit.room.database import Database
from pipeline.audit.room.refusals import NotFoundError, OutdatedError, RefusedError
from pipeline.audit.room.sitting import Answer, Question, Sitting, reply_text
from pipeline.evaluation.options import Options
from pipeline.evaluation.scoring import score
from pipeline.evaluation.store import RunFolder
from pipeline.readings.store import now
from pipeline.readings.verdict import is_person
from pipeline.release.writer import stored_releases
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row

OPEN, FINISHED, ENDED = "open", "finished", "ended early"


class Paper(BaseModel):
    """Which part of a release. The fields are the flags of `cxrforge evaluate`."""

    release: str
    suites: list[str] = []
    limit: int | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**31)


class Exams:
    def __init__(self, folder: Path, source: Path | None, database: Database) -> None:
        self._folder, self._source, self._database = folder, source, database
        self._sittings: dict[int, Sitting] = {}
        self._starting = threading.Lock()

    def of(self, reader: str) -> list[Row]:
        return [
            {name: row[name] for name in ("id", "release", "cases", "seen_before", "state")}
            | json.loads(row["options"])
            | {"run": self._run_folder(row).relative_to(self._folder).as_posix()}
            for row in self._database.run("SELECT * FROM exams WHERE reader = ?", reader)
        ]

    def hidden_films(self, reader: str) -> set[str]:
        """Those of her open exam. Any task's key on such a film may give another's away."""
        select = "SELECT films FROM exams WHERE reader = ? AND state = ?"
        return {
            f for row in self._database.run(select, reader, OPEN) for f in json.loads(row["films"])
        }

    def start(self, reader: str, paper: Paper) -> int:
        with self._starting:
            if self.hidden_films(reader):
                raise OutdatedError("You have an exam open. Finish it, or end it, first.")
            options = paper.model_dump(exclude={"release"}) | {"suites": sorted(set(paper.suites))}
            sitting = self._open(reader, paper.release, options)
            cases, seen = sitting.films_by_case().values(), self._films_seen(reader)
            (row,) = self._database.run(
                "INSERT INTO exams VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                reader,
                paper.release,
                json.dumps(options),
                json.dumps(sorted(set().union(*cases))),
                len(cases),
                sum(not films.isdisjoint(seen) for films in cases),
                now(),
                OPEN,
            )
            return int(row["id"])

    def question(self, reader: str, exam: int, answer: Answer | None = None) -> Row:
        """The question that is due, after storing the answer to the last one if it is given."""
        row = self._row(reader, exam)
        if row["state"] == OPEN:
            with self._at_work(row) as (sitting, run, question):
                if answer and question:
                    _store(run, question, answer)
                    question = sitting.next_question(run)
                if question:
                    return {"exam": self._summary(row), "turn": sitting.view(question, run)}
                self._close(row, FINISHED)
        return {"exam": self._summary(row), "turn": None}

    def picture(self, reader: str, exam: int, name: str) -> bytes:
        if (row := self._row(reader, exam))["state"] == OPEN:
            with self._at_work(row) as (sitting, run, question):
                if question:
                    return sitting.picture(question, run, name)
        raise NotFoundError("That exam is over.")

    def end(self, reader: str, exam: int) -> None:
        """For good, since she can now look up its keys."""
        if (row := self._row(reader, exam))["state"] == OPEN:
            with self._lock(row):
                self._close(row, ENDED)

    def _close(self, row: Row, state: str) -> None:
        folder = self._run_folder(row)
        if (folder / "run.json").exists() and RunFolder(folder).replies:
            score(folder)
        self._database.run("UPDATE exams SET state = ? WHERE id = ?", state, row["id"])
        self._sittings.pop(row["id"], None)

    def _summary(self, row: Row) -> Row:
        return next(each for each in self.of(row["reader"]) if each["id"] == row["id"])

    def _row(self, reader: str, exam: int) -> Row:
        for row in self._database.run("SELECT * FROM exams WHERE reader = ?", reader):
            if row["id"] == exam:
                return row
        raise NotFoundError("You have no such exam.")

    def _films_seen(self, reader: str) -> set[str]:
        """Those on which she has been shown a key, or was examined before."""
        shown = self._database.run("SELECT image_id FROM keys_shown WHERE reader = ?", reader)
        seen = {row["image_id"] for row in shown}
        for row in self._database.run("SELECT * FROM exams WHERE reader = ?", reader):
            if (folder := self._run_folder(row)).joinpath("run.json").exists():
                run = RunFolder(folder)
                asked = {item_id for _, item_id, _ in run.replies}
                seen |= {item["image_id"] for item in run.items() if item["item_id"] in asked}
        return seen

    def _open(self, reader: str, version: str, given: Row) -> Sitting:
        name = f"reader:{reader}" if is_person(reader) else reader
        for release in stored_releases(self._folder):
            if release.version == version:
                return Sitting(release.folder, Options(model=name, source=self._source, **given))
        raise RefusedError(f"The build has no release {version}. Restore it, or end the exam.")

    def _run_folder(self, row: Row) -> Path:
        release, reader = (re.sub(r"[^\w.]+", "-", row[name]) for name in ("release", "reader"))
        return self._folder / "evaluations" / release.lstrip(".") / f"reader-{reader}-{row['id']}"

    def _lock(self, row: Row) -> filelock.BaseFileLock:
        self._run_folder(row).mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(self._run_folder(row) / ".lock")

    @contextmanager
    def _at_work(self, row: Row) -> Iterator[tuple[Sitting, RunFolder, Question | None]]:
        folder = self._run_folder(row)
        with self._lock(row):
            if row["id"] not in self._sittings:
                sitting = self._open(row["reader"], row["release"], json.loads(row["options"]))
                RunFolder.start_or_resume(folder, sitting.exam, sitting.options)
                about = {name: row[name] for name in ("reader", "started", "cases", "seen_before")}
                with replacing(folder / "reader.json") as path:
                    path.write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
                self._sittings[row["id"]] = sitting
            sitting, run = self._sittings[row["id"]], RunFolder(folder)
            yield sitting, run, sitting.next_question(run)


def _store(run: RunFolder, question: Question, answer: Answer) -> None:
    if answer.step != len(run.replies):
        raise OutdatedError("That question was answered already, perhaps in another tab.")
    key = question.case_id, question.item["item_id"], 0
    run.add(key, reply_text(question.item, answer))
