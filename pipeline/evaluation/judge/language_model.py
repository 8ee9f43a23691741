"""The optional language model that reads the choices that the rules could not."""

from string import ascii_uppercase

from pipeline.common.fingerprint import digest
from pipeline.evaluation.judge.choices import read_choice
from pipeline.evaluation.judge.verdict import takes_several
from pipeline.evaluation.prompts import instructions
from pipeline.evaluation.reply import BLOCKED, CUT_OFF, Reply
from pipeline.tables.schema import Row


def needs_reading(item: Row, reply: Reply) -> bool:
    """An empty or unfinished reply has no answer to find."""
    return bool(
        item["options"]
        and reply.text.strip()
        and reply.finish_reason not in (CUT_OFF, BLOCKED)
        and not read_choice(reply.text, item["options"], takes_several(item))
    )


def reading_key(judge: str, item: Row, reply: Reply) -> str:
    return digest(judge, item["question"], item["options"], reply.text)


def reading_prompt(item: Row, reply: Reply) -> str:
    """It holds neither the key nor an image, so the judge has only the reply to go on."""
    options = [f"({a}) {text}" for a, text in zip(ascii_uppercase, item["options"], strict=False)]
    asked = ["<question>", item["question"], *options, "</question>"]
    return "\n".join([*asked, "<reply>", reply.text, "</reply>", instructions()["judge"]])
