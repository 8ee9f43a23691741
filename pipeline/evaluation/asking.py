"""Asks a model whatever the run's folder has no reply to yet."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest, stable_fraction
from pipeline.evaluation.carry_over import EarlierRun, request_digest
from pipeline.evaluation.conversation import Conversation, MissingReplyError
from pipeline.evaluation.exam import Exam
from pipeline.evaluation.judge.language_model import reading_prompt
from pipeline.evaluation.messages import messages_for, within_limit
from pipeline.evaluation.models.protocol import Message, Model, Query, RequestFailedError
from pipeline.evaluation.options import Options
from pipeline.evaluation.reply import CUT_OFF, Reply, as_reply, lost_context
from pipeline.evaluation.store import Key, RunFolder
from pipeline.evaluation.usage import LOST_CONTEXT
from pipeline.tables.schema import Row

# After this many failures in a row the server is taken to be down, and the rest are left missing.
GIVE_UP_AFTER = 24
Answer = TypeVar("Answer")


class Asker:
    def __init__(
        self,
        exam: Exam,
        model: Model,
        judge: Model | None,
        run: RunFolder,
        options: Options,
        with_images: bool,
        on_reply: Callable[[int], None],
        announce: Callable[[str], None],
        earlier: EarlierRun | None = None,
    ) -> None:
        self._model, self._judge, self._run, self._options = model, judge, run, options
        self._image = exam.image if with_images else None
        self._on_reply, self._announce, self._earlier = on_reply, announce, earlier
        self._failures_in_a_row, self._has_warned = 0, False
        self._cases: dict[str, list[Row]] = {}
        for item in exam.items:
            self._cases.setdefault(item["case_id"], []).append(item)
        self.failures: Counter[str] = Counter()
        self.stopped = threading.Event()

    def replies(self, conversation: Conversation, item: Row) -> list[Reply]:
        keys = [
            (conversation.first["case_id"], item["item_id"], n)
            for n in range(self._options.samples)
        ]
        for key in filter(self._is_wanted, keys):
            self._run.add(key, self._reply(conversation, item, key))
            self._on_reply(len(self._run.replies))
        replies = [self._with_reading(item, self._run.replies[key]) for key in keys]
        earlier = conversation.samples[-1:]
        if earlier and not self._has_warned and lost_context(earlier[0][0], replies[0]):
            self._has_warned = True
            self._announce(f"Warning: {LOST_CONTEXT}")
        return replies

    def _with_reading(self, item: Row, reply: Reply) -> Reply:
        with suppress(MissingReplyError):
            return self._run.with_reading(item, reply)
        self._run.add_reading(item, reply, self._attempt(self._ask_judge, item, reply))
        return self._run.with_reading(item, reply)

    def _ask_judge(self, item: Row, reply: Reply) -> str:
        assert self._judge
        query = Query([Message("user", reading_prompt(item, reply))], 0, item, [])
        try:
            reading = as_reply(self._judge(query))
        except RequestFailedError as error:
            raise RequestFailedError(f"the judge: {error}") from None
        except CxrforgeError as error:
            raise CxrforgeError(
                f"The judge failed: {error} For the judge, the flags are --judge, --judge-url and "
                "--judge-key-variable."
            ) from None
        return "" if reading.finish_reason == CUT_OFF else reading.text

    def _is_wanted(self, key: Key) -> bool:
        stored = self._run.replies.get(key)
        return stored is None or (
            stored.finish_reason == CUT_OFF and (stored.max_tokens or 0) < self._options.token_limit
        )

    @property
    def _has_given_up(self) -> bool:
        return self.stopped.is_set() or self._failures_in_a_row >= GIVE_UP_AFTER

    def _attempt(self, request: Callable[..., Answer], *arguments: object) -> Answer:
        if self._has_given_up:
            raise MissingReplyError
        try:
            answer = request(*arguments)
        except RequestFailedError as error:
            self.failures[str(error)] += 1
            self._failures_in_a_row += 1
            raise MissingReplyError from None
        except Exception:
            self.stopped.set()
            raise
        self._failures_in_a_row = 0
        return answer

    def _reply(self, conversation: Conversation, item: Row, key: Key) -> Reply:
        if self.stopped.is_set() or (self._has_given_up and not self._earlier):
            raise MissingReplyError
        options = self._options
        turns = [*(verdict.item for verdict in conversation.verdicts), item]
        said = [verdict.reply for verdict in conversation.verdicts]
        messages = messages_for(turns, said, options, self._image)
        request = request_digest(messages, turns, key)
        if self._earlier and (carried := self._earlier.reply_to(request)):
            return carried
        seed = int(stable_fraction(options.seed, key) * 2**31)
        query = Query(messages, seed, item, self._cases.get(item["case_id"], [item]))
        reply = replace(as_reply(self._attempt(self._model, query)), request=request)
        if options.max_images is None:
            return reply
        return replace(reply, images_sent=digest(within_limit(turns, options.max_images)))
