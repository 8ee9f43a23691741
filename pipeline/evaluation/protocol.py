"""Which question follows which. Asking a model and replaying its replies both go through here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.conversation import Conversation, MissingReplyError
from pipeline.evaluation.judge.verdict import DECLINED, RIGHT
from pipeline.evaluation.reply import Reply
from pipeline.tables.schema import Row

BRANCHING_SUITE = "cxreasonbench"
Step = Callable[[Conversation], None]
# Applies a step to every conversation, in any order or at once.
ForEach = Callable[[Step, list[Conversation]], Iterable[None]]


def converse(
    items: list[Row],
    replies: Callable[[Conversation, Row], Sequence[Reply | str]],
    seed: int,
    for_each: ForEach = map,
) -> list[Conversation]:
    cases = defaultdict(list)
    for item in sorted(items, key=lambda item: item["turn"]):
        cases[item["suite"], item["task"], item["case_id"]].append(item)
    conversations = [Conversation(turns, replies) for _, turns in sorted(cases.items())]
    list(for_each(_own_case, conversations))
    # Re-evaluation draws on how the task's other cases went, so it comes after them all.
    peers = defaultdict(list)
    for each in conversations:
        peers[each.first["suite"], each.first["task"]].append(each)
    guided = [each for each in conversations if passed(each, "path2", "3")]
    list(for_each(partial(_new_case, peers, seed), guided))
    return conversations


def ask_every_turn(
    cases: list[list[Row]],
    replies: Callable[[Conversation, Row], Sequence[Reply | str]],
    for_each: ForEach = map,
) -> list[Conversation]:
    """Each list of turns as one conversation, whatever the replies."""
    conversations = [Conversation(turns, replies) for turns in cases]
    list(for_each(lambda each: _walk(each, each.items, lambda *_: False), conversations))
    return conversations


def passed(conversation: Conversation, path: str, stage: str) -> bool:
    """A stage of several rounds is passed only if every one was right."""
    scores = [each.score for each in conversation.of_path(path) if each.item["stage"] == stage]
    return bool(scores) and all(score == RIGHT for score in scores)


def declined(conversation: Conversation) -> bool:
    """Said "I don't know" at the start, or would not take the criterion."""
    return any(verdict.score == DECLINED for verdict in conversation.of_path("path1"))


def _own_case(conversation: Conversation) -> None:
    if conversation.first["suite"] != BRANCHING_SUITE:
        _walk(conversation, conversation.items, lambda *_: False)
        return
    # A wrong diagnosis goes on to the reasoning behind it; any later fault ends the path.
    _walk(
        conversation,
        _turns(conversation, "path1"),
        lambda item, score, _: score == DECLINED or (score != RIGHT and item["stage"] != "init"),
    )
    if declined(conversation):
        _walk(conversation, _turns(conversation, "path2"), partial(_stage_failed, conversation))


def _new_case(
    peers: dict[tuple[str, str], list[Conversation]], seed: int, conversation: Conversation
) -> None:
    own = conversation.first
    others = [each for each in peers[own["suite"], own["task"]] if each is not conversation]
    others.sort(key=lambda each: stable_fraction(seed, own["case_id"], each.first["case_id"]))
    unfinished = (each for each in others if not passed(each, "path1", "4"))
    other = next(unfinished, others[0] if others else None)
    if other is not None and other.waiting_in == "path1":
        # Whether that case was completed is not known yet, and the draw must not change later.
        conversation.is_waiting, conversation.waiting_in = True, "re-path1"
    elif other is not None:
        _walk(conversation, _turns(other, "re-path1"), partial(_stage_failed, conversation))


def _stage_failed(conversation: Conversation, item: Row, _score: int, ends_stage: bool) -> bool:
    return ends_stage and not passed(conversation, item["path"], item["stage"])


def _turns(conversation: Conversation, path: str) -> list[Row]:
    return [item for item in conversation.items if item["path"] == path]


def _walk(
    conversation: Conversation, turns: list[Row], stops: Callable[[Row, int, bool], bool]
) -> None:
    for item, following in zip(turns, [*turns[1:], None], strict=True):
        try:
            score = conversation.ask(item)
        except MissingReplyError:
            conversation.is_waiting, conversation.waiting_in = True, item["path"]
            return
        if stops(item, score, following is None or following["stage"] != item["stage"]):
            return
