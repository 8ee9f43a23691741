"""How one evaluation is run."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from pipeline.errors import UsageError
from pipeline.remote import without_secrets
from pipeline.tables.schema import Row
from pipeline.toml_files import Section

# These may differ when a run is resumed, since no reply depends on them.
FREE_TO_CHANGE = {
    "source",
    "key_variable",
    "allow_remote",
    "concurrency",
    "timeout",
    "retries",
    "url",
}


class Options(Section):
    model: str = Field(min_length=1)
    url: str | None = None
    key_variable: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Za-z_]\w*$")
    allow_remote: bool = False
    source: Path | None = None
    suites: tuple[str, ...] = ()
    split: Literal["train", "validation", "test"] | None = None
    limit: int | None = Field(default=None, gt=0)
    blind: bool = False
    samples: int = Field(default=1, gt=0)
    likelihood: bool = False
    max_tokens: int = Field(default=1024, gt=0)
    seed: int = 0
    concurrency: int = Field(default=4, gt=0, le=256)
    timeout: float = Field(default=120, gt=0)
    retries: int = Field(default=4, ge=0)

    @property
    def identity(self) -> Row:
        return self.model_dump(mode="json", exclude=FREE_TO_CHANGE)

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
        raise UsageError(f"--{str(error['loc'][0]).replace('_', '-')}: {error['msg']}.") from None
