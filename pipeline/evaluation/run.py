"""Asks a model whatever the run's folder has no reply to yet."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from pipeline.errors import CxrforgeError, UsageError
from pipeline.evaluation.conversation import Conversation, MissingReplyError
from pipeline.evaluation.exam import Exam, open_exam
from pipeline.evaluation.models import for_function, needs_images, open_model, with_address
from pipeline.evaluation.models.function import FunctionModel, Turn
from pipeline.evaluation.models.protocol import Message, Model, Query, RequestFailedError
from pipeline.evaluation.options import Options
from pipeline.evaluation.prompts import instructions, prompt
from pipeline.evaluation.protocol import ForEach, converse
from pipeline.evaluation.scoring import Scores, score
from pipeline.evaluation.store import RunFolder
from pipeline.fingerprint import stable_fraction
from pipeline.remote import is_local
from pipeline.tables.schema import Row

# After this many failures in a row the server is taken to be down, and the rest are left missing.
GIVE_UP_AFTER = 24


def evaluate(
    origin: Path,
    out: Path,
    options: Options,
    on_reply: Callable[[int], None] = lambda _: None,
    *,
    function: Callable[[Turn], str] | None = None,
) -> Scores:
    """With `function` as the model, `options.model` is only the run's name."""
    options = for_function(options) if function else with_address(options)
    with_images = not options.blind if function else needs_images(options)
    exam = open_exam(origin, options, with_images)
    if (
        options.url
        and exam.restricted
        and not (is_local(options.url) or options.blind or options.allow_remote)
    ):
        raise UsageError(
            f"{origin} shows films of a credentialed source, and {options.public_url} is not this "
            "machine. If the source's terms allow sending them there, add --allow-remote."
        )
    if origin.is_dir() and out.resolve().is_relative_to(origin.resolve()):
        raise UsageError(f"{out} is inside the release, which must not change. Give another --out.")
    model = FunctionModel(function) if function else open_model(options)
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise CxrforgeError(
            f"Another run is writing to {out}. Wait for it, or use another --out."
        ) from None
    with lock, ThreadPoolExecutor(options.concurrency) as pool:
        run = RunFolder.start_or_resume(out, exam, options)
        asker = _Asker(exam, model, run, options, with_images, on_reply)
        try:
            for_each: ForEach = pool.map if options.concurrency > 1 else map
            converse(exam.items, asker.replies, options.seed, for_each)
        finally:
            asker.stopped.set()
        scores = score(out)
    scores.notes += exam.notes + [
        f"{count:,} requests failed: {why}" for why, count in asker.failures.most_common(3)
    ]
    return scores


class _Asker:
    def __init__(
        self,
        exam: Exam,
        model: Model,
        run: RunFolder,
        options: Options,
        with_images: bool,
        on_reply: Callable[[int], None],
    ) -> None:
        self._exam, self._model, self._run, self._options = exam, model, run, options
        self._with_images = with_images
        self._on_reply, self._failures_in_a_row = on_reply, 0
        self._cases: dict[str, list[Row]] = {}
        for item in exam.items:
            self._cases.setdefault(item["case_id"], []).append(item)
        self.failures: Counter[str] = Counter()
        self.stopped = threading.Event()

    def replies(self, conversation: Conversation, item: Row) -> list[str]:
        keys = [
            (conversation.first["case_id"], item["item_id"], n)
            for n in range(self._options.samples)
        ]
        for key in (key for key in keys if key not in self._run.replies):
            if self.stopped.is_set() or self._failures_in_a_row >= GIVE_UP_AFTER:
                raise MissingReplyError
            seed = int(stable_fraction(self._options.seed, key) * 2**31)
            try:
                reply = self._model(
                    Query(
                        self._messages(conversation, item), seed, item, self._cases[item["case_id"]]
                    )
                )
            except RequestFailedError as error:
                self.failures[str(error)] += 1
                self._failures_in_a_row += 1
                raise MissingReplyError from None
            except Exception:
                self.stopped.set()
                raise
            self._failures_in_a_row = 0
            self._run.add(key, reply)
            self._on_reply(len(self._run.replies))
        return [self._run.replies[key] for key in keys]

    def _messages(self, conversation: Conversation, item: Row) -> list[Message]:
        options, last_shown = self._options, None
        messages = [Message("system", instructions()["system"])]
        for asked, reply in [*((v.item, v.reply) for v in conversation.verdicts), (item, None)]:
            # Path 2 asks several questions of the same four images, which are sent once.
            shown = (asked["path"], asked["stage"], asked["images"])
            paths = asked["images"] if self._with_images and shown != last_shown else ()
            text = prompt(asked, options.blind, options.likelihood)
            images = tuple(map(self._exam.image, paths))
            messages.append(Message("user", text, images, asked["item_id"]))
            messages += [] if reply is None else [Message("assistant", reply)]
            last_shown = shown
        return messages
