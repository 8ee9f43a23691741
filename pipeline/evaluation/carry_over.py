"""Reuses another run's replies, where the model was sent exactly the same conversation."""

import hashlib
from dataclasses import replace
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import digest
from pipeline.evaluation.models.protocol import Message
from pipeline.evaluation.options import Options
from pipeline.evaluation.reply import CUT_OFF, Reply
from pipeline.evaluation.store import Key, RunFolder
from pipeline.tables.schema import Row

# These choose the cases, and change no reply.
SELECTION = ("suites", "split", "limit")


def request_digest(messages: list[Message], turns: list[Row], key: Key) -> str:
    """The images' names count too, since a model that is sent none still has them altered."""
    sent = [
        (message.role, message.text, [hashlib.sha256(each).hexdigest() for each in message.images])
        for message in messages
    ]
    return digest(key, sent, [turn["images"] for turn in turns])


class EarlierRun:
    def __init__(self, folder: Path, options: Options) -> None:
        self.folder, self._limit = folder.expanduser(), options.token_limit
        run = RunFolder(self.folder)
        settings, self._release = run.settings, run.description["release"]
        for name, value in options.identity.items():
            if name not in SELECTION and settings[name] != value:
                raise UsageError(
                    f"{folder} was run with --{name.replace('_', '-')} {settings[name]}, so its "
                    "replies cannot stand for this run's. Give the same, or drop --carry-over."
                )
        self._replies = {reply.request: reply for reply in run.received if reply.request}
        if run.received and not self._replies:
            raise UsageError(
                f"{folder} was written by an older cxrforge, which did not record the pictures "
                "that each reply answered. Drop --carry-over; later runs can carry from this one."
            )

    def reply_to(self, request: str) -> Reply | None:
        """None too if this run's limit on tokens would have given another reply."""
        reply = self._replies.get(request)
        if reply is None or (reply.completion_tokens or 0) > self._limit:
            return None
        if reply.finish_reason == CUT_OFF and reply.max_tokens != self._limit:
            return None
        return replace(reply, carried_from=reply.carried_from or self._release)
