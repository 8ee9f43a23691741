"""One line of the benchmark's table."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: str
    target: str = ""
    met: bool | None = None


def as_markdown(figures: list[Figure]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    rows = [f"| {f.name} | {f.value} | {f.target} | {verdicts[f.met]} |" for f in figures]
    return "\n".join(["| Figure | Measured | Target | |", "|---|---|---|---|", *rows])
