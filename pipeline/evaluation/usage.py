"""What a run's replies show of the server: tokens, limits, filters and lost context."""

from itertools import pairwise

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.reply import BLOCKED, CUT_OFF, Reply, lost_context
from pipeline.tables.schema import Row

LOST_CONTEXT = (
    "the prompt tokens that the server reports did not grow with the conversation, so it seems "
    "to drop earlier turns or images without saying so. Raise its context length (Ollama: "
    "OLLAMA_CONTEXT_LENGTH) or use --max-images, and start again with another --out."
)


def usage(conversations: list[Conversation], received: list[Reply]) -> Row:
    """`received` is every stored reply, including those since asked again."""
    paid_for = [reply for reply in received if reply.carried_from is None]
    scored = [reply for each in conversations for turn in each.samples for reply in turn]
    cut_off = [reply for reply in scored if reply.finish_reason == CUT_OFF]
    return {
        "cut_off": len(cut_off),
        "cut_off_at": max((reply.max_tokens or 0 for reply in cut_off), default=None),
        "blocked": sum(reply.finish_reason == BLOCKED for reply in scored),
        "lost_context": sum(
            any(lost_context(a[0], b[0]) for a, b in pairwise(each.samples))
            for each in conversations
        ),
        "dropped_parameters": sorted({name for reply in scored for name in reply.dropped}),
        "carried_over": sum(reply.carried_from is not None for reply in scored),
        "prompt_tokens": _total([reply.prompt_tokens for reply in paid_for]),
        "completion_tokens": _total([reply.completion_tokens for reply in paid_for]),
    }


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
