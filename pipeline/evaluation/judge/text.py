"""A reply without its markup and its private reasoning."""

import re

THINKING = re.compile(
    r"<(think|thinking|reasoning)>.*?(</\1>|\Z)|\A.*</think>", re.DOTALL | re.IGNORECASE
)
BOXED = re.compile(r"\\boxed\s*\{\s*(?:\\text\w*\{)?([^{}]*)\}+|<answer>(.*?)</answer>", re.DOTALL)
MARKUP = re.compile(r"\*+|`+|\$+|(?<!\w)_+|_+(?!\w)|^[ \t]*(#+|>)|\\[()\[\]]", re.MULTILINE)
PLAIN = str.maketrans(
    {
        "\u2019": "'",
        "\u2018": "'",
        "\u201c": '"',
        "\u201d": '"',
        "\u2013": "-",
        "\u2014": "-",
        "\u2212": "-",
        "\uff1a": ":",
        "\uff08": "(",
        "\uff09": ")",
        "\u00a0": " ",
    }
)
# Nothing that a model means as an answer is this long, and it bounds the time spent on one.
LONGEST_REPLY = 20_000


def plain(reply: str) -> str:
    text = THINKING.sub(" ", reply)[-LONGEST_REPLY:].translate(PLAIN)
    text = BOXED.sub(lambda match: f"\nFinal answer: {match[1] or match[2] or ''}\n", text)
    return MARKUP.sub("", text).strip()
