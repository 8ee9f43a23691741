"""Fills the Jinja templates that hold every suite's wording."""

from functools import cache

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pipeline.common.errors import CxrforgeError

# Users write chains of their own, and may run someone else's.
_JINJA = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined)


def fill(template: str, /, **values: object) -> str:
    return " ".join(_compiled(template).render(values).split())


def fill_for_user(template: str, chain: str, /, **values: object) -> str:
    try:
        return fill(template, **values)
    except jinja2.TemplateError as error:
        raise CxrforgeError(
            f"The chain '{chain}' cannot fill \"{template}\": {error}. Correct it."
        ) from None


def check_syntax(template: str) -> str:
    try:
        _compiled(template)
    except jinja2.TemplateError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return template


@cache
def _compiled(template: str) -> jinja2.Template:
    return _JINJA.from_string(template)
