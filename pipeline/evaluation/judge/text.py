"""A reply without its markup and its private reasoning."""

import re

THINKING = re.compile(
    r"<(think|thinking|reasoning)>.*?(</\1>|\Z)|\A.*</think>", re.DOTALL | re.IGNORECASE
)
LATEX = [
    (re.compile(r"\\(?:text\w*|mathrm|mathbf)\s*\{([^{}]*)\}"), r"\1"),
    (re.compile(r"\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}"), r"\1/\2"),
    (re.compile(r"\\(?:approx|simeq)(?![a-z])"), "≈"),
    (re.compile(r"\\div(?![a-z])|÷"), "/"),
    (re.compile(r"\\(?:leq?|lt)(?![a-z])"), "<"),
    (re.compile(r"\\(?:geq?|gt)(?![a-z])"), ">"),
    (re.compile(r"\\%"), "%"),
    (re.compile(r"\\[,; ]"), " "),
]
# Each way of boxing an answer becomes one pair of <answer> tags.
BOXES = [
    (re.compile(r"\\boxed\s*\{+([^{}]*)\}+"), r"<answer>\1</answer>"),
    (re.compile(r"<\|begin_of_box\|>"), "<answer>"),
    (re.compile(r"<\|end_of_box\|>"), "</answer>"),
    (re.compile(r"(</?answer>)(?:\s*\1)+"), r"\1"),
    # Boxes side by side are one answer, or the last would hide a hedge.
    (re.compile(r"</answer>([ $]*(?:or|and|,|/)[ $]*)<answer>"), r"\1"),
]
BOXED = re.compile(
    r"(\b(?i:values?|confidence)[*]*:(?:[\s*$]*|[^\n<]{0,80}[=≈][ *$]*))?"
    r"<answer>((?:(?!<answer>).)*?)</answer>",
    re.DOTALL,
)
LEFT_OVER = re.compile(r"<\|\w+\|>|</?answer>")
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
    # A long run of spaces would make the patterns backtrack.
    text = re.sub(r"[ \t]{2,}", " ", text)
    for pattern, replacement in (*LATEX, *BOXES):
        text = pattern.sub(replacement, text)
    # A box after its own label holds a value or a confidence, and not the choice.
    text = BOXED.sub(lambda m: m[1] + m[2] if m[1] else f"\nFinal answer: {m[2]}\n", text)
    text = LEFT_OVER.sub("", text)
    return MARKUP.sub("", text).strip()
