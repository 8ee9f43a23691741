"""A plain Python function as the model."""

import io
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from pipeline.common.errors import UsageError
from pipeline.evaluation.models.protocol import Query


@dataclass(frozen=True)
class Turn:
    """One question, as a chat model would be sent it."""

    # The `item_id` of the release's items.
    id: str
    # The question, its options, and how to answer.
    text: str
    # RGB. Those that this turn adds: a follow-up question's film is in `history`.
    images: list[Image.Image]
    # The conversation's earlier turns, oldest first, each with its reply.
    history: list[tuple["Turn", str]]


class FunctionModel:
    def __init__(self, function: Callable[[Turn], str]) -> None:
        self._function = function

    def __call__(self, query: Query) -> str:
        history: list[tuple[Turn, str]] = []
        for message in query.messages:
            if message.role == "user":
                images = [Image.open(io.BytesIO(image)).convert("RGB") for image in message.images]
                turn = Turn(message.item_id, message.text, images, list(history))
            elif message.role == "assistant":
                history.append((turn, message.text))
        reply: object = self._function(turn)
        if not isinstance(reply, str):
            raise UsageError(
                f"The model function returned {type(reply).__name__} for item {turn.id}. "
                "Return the reply's text as a str."
            )
        return reply
