"""What a model is asked, and how it can fail."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.evaluation.reply import Reply
from pipeline.tables.schema import Row

# For a majority vote, as in CXReasonBench.
TEMPERATURE, TOP_P = 0.7, 0.95


class RequestFailedError(Exception):
    """No reply came. That is not a wrong answer: the next run asks again."""


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    # JPEGs, which go before the text.
    images: tuple[bytes, ...] = ()
    # The item that a user's message asks.
    item_id: str = ""


@dataclass(frozen=True)
class Query:
    messages: list[Message]
    seed: int
    # The item being asked, and the earlier ones of its case. Only the built-in models look.
    item: Row
    case: list[Row]


Model = Callable[[Query], Reply | str]
