"""One subpackage per suite of questions. Wording lives in template files."""

from functools import cache

from pipeline.common.discovery import discover
from pipeline.questions.suite import Suite


@cache
def all_suites() -> dict[str, Suite]:
    return {suite.name: suite for suite in discover(__name__, Suite)}
