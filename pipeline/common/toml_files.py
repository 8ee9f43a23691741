"""Reads the TOML that users write, and reports its faults by file and key."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Model = TypeVar("Model", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise CxrforgeError(
            f"{path} is not valid TOML: {error}. Decimals take a point, and text takes quotes "
            "(single ones if it holds a backslash)."
        ) from None


def validated(model: type[Model], values: dict[str, Any], origin: Path | str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        faults = []
        for error in sorted(failure.errors(), key=lambda error: error["type"] == "missing"):
            location = [str(part) for part in error["loc"]]
            if error["type"] == "extra_forbidden":
                faults.append(unknown_key(origin, location, _keys_at(model, location[:-1])))
            else:
                cause = error["msg"].removeprefix("Value error, ")
                faults.append(f"{origin}: '{'.'.join(location)}': {cause}. Correct it there.")
        raise CxrforgeError("\n".join(faults)) from None


def unknown_key(origin: Path | str, location: list[str], known: Iterable[str]) -> str:
    return f"{origin}: unknown key '{'.'.join(location)}'. {suggestion(location[-1], known)}"


def suggestion(typed: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed.lower(), by_lower_case, n=1)
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Use one of: {', '.join(by_lower_case.values())}."


def _keys_at(model: type[Section], location: list[str]) -> list[str]:
    for part in location:
        if field := model.model_fields.get(part):
            for candidate in (field.annotation, *get_args(field.annotation)):
                if isinstance(candidate, type) and issubclass(candidate, Section):
                    model = candidate
    return list(model.model_fields)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`changes` win, section by section and key by key."""
    return base | {
        key: merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }
