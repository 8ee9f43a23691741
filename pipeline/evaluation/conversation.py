"""One case's turns so far, each with its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pipeline.evaluation.judge.choices import had_answered
from pipeline.evaluation.judge.verdict import Verdict, judge, majority
from pipeline.evaluation.reply import CUT_OFF, Reply, as_reply
from pipeline.tables.schema import Row


class MissingReplyError(Exception):
    """The conversation cannot go on until a later run gets this reply."""


@dataclass
class Conversation:
    # Its own case's items, of every path.
    items: list[Row]
    # From the conversation so far and the next item, to each sample's reply.
    replies: Callable[["Conversation", Row], Sequence[Reply | str]]
    verdicts: list[Verdict] = field(default_factory=list)
    # For each verdict, every sample's reply.
    samples: list[list[Reply]] = field(default_factory=list)
    # The path in which it stopped for want of a reply.
    waiting_in: str | None = None
    is_waiting: bool = False

    @property
    def first(self) -> Row:
        return self.items[0]

    def ask(self, item: Row) -> int:
        replies = list(map(as_reply, self.replies(self, item)))
        verdicts = [_judged(item, reply) for reply in replies]
        self.samples.append(replies)
        self.verdicts.append(majority(verdicts))
        return self.verdicts[-1].score

    def of_path(self, path: str) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.item["path"] == path]


def _judged(item: Row, reply: Reply) -> Verdict:
    is_unfinished = reply.finish_reason == CUT_OFF and not had_answered(reply.text)
    verdict = judge(item, "" if is_unfinished else reply.text, reply.reading)
    return replace(verdict, reply=reply.text, finish_reason=reply.finish_reason)
