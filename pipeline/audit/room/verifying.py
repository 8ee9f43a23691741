"""What one reader does with one case: answer it, see its key, correct it and judge it."""

from dataclasses import replace

from pipeline.audit.room import keys
from pipeline.audit.room.database import Database
from pipeline.audit.room.library import CaseName, Library
from pipeline.audit.room.queues import Order
from pipeline.audit.room.refusals import OutdatedError, RefusedError
from pipeline.readings.desk import Case, Moves
from pipeline.readings.readers import Readers
from pipeline.readings.store import Store, now
from pipeline.readings.verdict import Decision, Verdict, is_person, is_ruling, outcome
from pipeline.tables.schema import Row

HER_CASE = "reader = ? AND task = ? AND image_id = ?"


class Verifying:
    """Made for one request. `order` is the queue that led her to the case."""

    def __init__(
        self, library: Library, database: Database, reader: str, case: CaseName, order: Order
    ) -> None:
        library.check(case)
        self._library, self._database, self._desk = library, database, library.desk
        self._reader, self._case, self._order = reader, case, order
        self._is_correctable = keys.can_be_corrected(library, case)

    def question(self) -> Row:
        """Safe to fetch ahead of time: the key is sent only by `reveal`."""
        was_shown = self._shown is not None or self._own(self._library.readers())
        return keys.question_view(self._library, self._case) | {"was_shown": bool(was_shown)}

    def reveal(self, answer: str | None) -> Row:
        """Her answer is kept only if she has never been shown the key, and cannot be changed."""
        answers = keys.answers(self._library, self._case)
        if answer is not None and answer not in answers:
            raise OutdatedError("The question has changed. Please answer it again.")
        view = self._key_view()
        self._mark_as_shown(self._case, answer, None if answer is None else answers[answer])
        # A chain or a pair also shows the findings that it rests on.
        for under in (each for ground in view["grounds"] for each in ground["cases"]):
            self._mark_as_shown(CaseName(under["task"], under["image_id"]), None, None)
        return view | self._work(view["token"])

    def preview(self, moves: Moves) -> Row:
        """The key as it would be, while she is still dragging."""
        self._require_key(correcting=True)
        saved = self._desk.case(self._reader, *self._case).moves
        return self._key_view(self._desk.preview(self._reader, *self._case, {**saved, **moves}))

    def correct(self, moves: Moves, restore: str, replaces_all: bool) -> Row:
        self._require_key(correcting=True)
        if replaces_all:
            hers = self._desk.correct(self._reader, *self._case, moves)
        else:
            hers = self._desk.move(self._reader, *self._case, moves, restore)
        return self._key_view(hers) | self._work(hers.token)

    def judge(self, decision: Decision, token: str) -> Row:
        """`token` names the key that her page shows."""
        shown, view = self._require_key(), self._key_view()
        if decision != "withdrawn" and token != view["token"]:
            raise OutdatedError("This case has changed since it was opened. Please look again.")
        readers = self._library.readers()
        earlier = self._own(readers)
        adjudicates = self._is_adjudicating(readers) or bool(earlier and earlier.adjudicates)
        self._desk.judge(
            self._reader,
            *self._case,
            decision,
            answer=None if shown["abnormal"] is None else bool(shown["abnormal"]),
            note=self._note(earlier),
            # A second look, by whatever way, leaves a case in the random sample.
            queue="random" if earlier and earlier.queue == "random" else self._order,
            adjudicates=adjudicates,
        )
        return view | self._work(view["token"])

    def write_note(self, note: str) -> None:
        """It joins her verdict, whether that came before or comes after."""
        self._require_key()
        update = f"UPDATE keys_shown SET note = ? WHERE {HER_CASE}"
        self._database.run(update, note, self._reader, *self._case)
        if (verdict := self._own(self._library.readers())) and verdict.note != note:
            amended = replace(verdict, note=note, time=verdict.time or now(), file=None)
            Store(self._library.built.folder).add_verdict(self._case.image_id, amended)

    @property
    def _shown(self) -> Row | None:
        select = f"SELECT * FROM keys_shown WHERE {HER_CASE}"
        return next(iter(self._database.run(select, self._reader, *self._case)), None)

    def _mark_as_shown(self, case: CaseName, answer: str | None, abnormal: bool | None) -> None:
        insert = "INSERT OR IGNORE INTO keys_shown VALUES (?, ?, ?, ?, ?, ?, NULL)"
        self._database.run(insert, self._reader, *case, now(), answer, abnormal)

    def _require_key(self, correcting: bool = False) -> Row:
        if (shown := self._shown) is None:
            raise RefusedError("Open the case's key first.")
        if correcting and not self._is_correctable:
            raise RefusedError("This case has no landmarks of its own to correct.")
        return shown

    @property
    def _stored_token(self) -> str:
        return self._library.tokens([self._case])[self._case]

    def _key_view(self, hers: Case | None = None) -> Row:
        library, case = self._library, self._case
        if not self._is_correctable:
            return keys.stated_key_view(library, case) | {"token": self._stored_token}
        hers = hers or self._desk.case(self._reader, *case)
        # No reader has an empty name, so this gives the segmenter's own landmarks.
        placed = self._desk.case("", *case) if hers.moves else hers
        return keys.measured_key_view(library, case, hers, placed) | {"token": hers.token}

    def _own(self, readers: Readers) -> Verdict | None:
        """Her ruling if she has given one. In adjudication, nothing else."""
        own = [v for v in readers.verdicts_on(*self._case) if v.reader == self._reader]
        rulings = [verdict for verdict in own if verdict.adjudicates]
        return next(iter(rulings if rulings or self._is_adjudicating(readers) else own), None)

    def _is_adjudicating(self, readers: Readers) -> bool:
        """The queue's name alone does not let her see others' verdicts, or overrule them."""
        verdicts = readers.verdicts_on(*self._case)
        return self._order == "adjudication" and (
            any(map(is_ruling, verdicts)) or outcome(verdicts, self._stored_token) == "disputed"
        )

    def _note(self, verdict: Verdict | None) -> str:
        note = (self._shown or {}).get("note")
        return str(note) if note is not None else verdict.note if verdict else ""

    def _work(self, token: str) -> Row:
        """What she has done on the case, and in adjudication what everyone has."""
        readers = self._library.readers()
        own, is_adjudicating = self._own(readers), self._is_adjudicating(readers)
        others = [v for v in readers.verdicts_on(*self._case) if is_adjudicating and v is not own]
        return {
            "answer": (self._shown or {}).get("answer"),
            "verdict": own and own.verdict,
            "is_lapsed": bool(own and own.token != token),
            "note": self._note(own),
            "is_adjudicating": is_adjudicating,
            "others": [self._opinion(verdict) for verdict in others],
        }

    def _opinion(self, verdict: Verdict) -> Row:
        moves = self._desk.case(verdict.reader, *self._case).moves if self._is_correctable else {}
        shared = ("reader", "verdict", "note", "time", "answer", "key", "adjudicates")
        extras = {"is_person": is_person(verdict.reader), "moves": moves}
        return {name: getattr(verdict, name) for name in shared} | extras
