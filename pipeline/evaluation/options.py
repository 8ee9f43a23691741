"""How one evaluation is run."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from pipeline.common.errors import UsageError
from pipeline.common.remote import without_secrets
from pipeline.common.toml_files import Section
from pipeline.imaging.radiograph import WORKING_SIZE
from pipeline.tables.schema import Row

LOCAL_PREFIX = "hf:"
# A reasoning model spends thousands of tokens before its answer. A local one is far slower.
SERVED_TOKENS, LOCAL_TOKENS = 16_384, 4_096
# The request's fields that `extra` may not set.
RESERVED_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}
# These may differ when a run is resumed, since no finished reply depends on them.
FREE_TO_CHANGE = {
    "source",
    "key_variable",
    "allow_remote",
    "concurrency",
    "timeout",
    "retries",
    "url",
    "max_tokens",
    "audit",
    "carry_over",
    "judge",
    "judge_url",
    "judge_key_variable",
}


class Options(Section):
    model: str = Field(min_length=1)
    url: str | None = None
    key_variable: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Za-z_]\w*$")
    allow_remote: bool = False
    source: Path | None = None
    suites: tuple[str, ...] = ()
    split: Literal["train", "validation", "test", "all"] | None = None
    limit: int | None = Field(default=None, gt=0)
    blind: bool = False
    audit: bool = False
    carry_over: Path | None = None
    samples: int = Field(default=1, gt=0)
    likelihood: bool = False
    max_tokens: int | None = Field(default=None, gt=0)
    system: str | None = None
    extra: dict[str, Any] = Field(default_factory=dict)
    image_size: int = Field(default=WORKING_SIZE, ge=64, le=WORKING_SIZE)
    max_images: int | None = Field(default=None, gt=0)
    judge: str | None = Field(default=None, min_length=1)
    judge_url: str | None = None
    judge_key_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    seed: int = 0
    concurrency: int = Field(default=4, gt=0, le=256)
    timeout: float = Field(default=600, gt=0)
    retries: int = Field(default=4, ge=0)

    @field_validator("extra", mode="before")
    @classmethod
    def _request_fields(cls, given: object) -> object:
        try:
            fields = json.loads(given) if isinstance(given, str) else given
        except ValueError:
            fields = None
        if not isinstance(fields, dict):
            raise ValueError("""Give a JSON object, such as '{"reasoning_effort": "low"}'""")
        if reserved := sorted(RESERVED_FIELDS & fields.keys()):
            raise ValueError(f"cxrforge sets '{reserved[0]}' itself. Leave it out")
        return fields

    @property
    def is_in_process(self) -> bool:
        return not self.url and self.model.startswith(LOCAL_PREFIX)

    @property
    def token_limit(self) -> int:
        return self.max_tokens or (LOCAL_TOKENS if self.is_in_process else SERVED_TOKENS)

    @property
    def identity(self) -> Row:
        return self.model_dump(mode="json", exclude=FREE_TO_CHANGE)

    def for_judge(self) -> "Options | None":
        """At another address, the judge does not inherit `key_variable`."""
        if self.judge is None and (self.judge_url or self.judge_key_variable):
            raise UsageError("Name the judge's model with --judge.")
        if self.judge is None:
            return None
        if not (url := self.judge_url or self.url):
            raise UsageError("--judge needs --judge-url, such as http://localhost:8000/v1.")
        usual_key = self.key_variable if url == self.url else "OPENAI_API_KEY"
        return Options(
            model=self.judge,
            url=url,
            key_variable=self.judge_key_variable or usual_key,
            timeout=self.timeout,
            retries=self.retries,
        )

    @property
    def public_url(self) -> str | None:
        return self.url and without_secrets(self.url)


def parse_options(suites: str | None = None, **given: object) -> Options:
    names = sorted({name.strip().lower() for name in (suites or "").split(",")} - {""})
    try:
        return Options.model_validate(
            {"suites": names} | {k: v for k, v in given.items() if v is not None}
        )
    except ValidationError as failure:
        error = failure.errors()[0]
        flag, cause = str(error["loc"][0]).replace("_", "-"), error["msg"]
        raise UsageError(f"--{flag}: {cause.removeprefix('Value error, ')}.") from None
