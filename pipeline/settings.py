"""A build's settings, as read from the file given to `--config`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from pipeline.common.toml_files import Section, read_toml, validated

SegmenterKind = Literal["bundled", "trained", "checkpoint", "cxas", "cxas_png", "chexmask"]
SEGMENTER_KINDS = get_args(SegmenterKind)
View = Annotated[
    Literal["PA", "AP", "LATERAL", "UNKNOWN"], BeforeValidator(lambda text: str(text).upper())
]
PATHS_IN_SECTIONS = (
    ("segmenter", "path"),
    ("annotations", "imagenome"),
    ("annotations", "reports"),
    ("release", "chains"),
)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._+-]{0,62}[A-Za-z0-9])?", name):
        raise ValueError("use letters, digits, dots and dashes, such as 2.0.0 or paper-1")
    return name


VersionName = Annotated[str, AfterValidator(_folder_name)]


class ImageSettings(Section):
    max_pixels: int = Field(default=80_000_000, gt=0, le=170_000_000)
    max_seconds: float = Field(default=120, gt=0, le=86_400)
    exclude: tuple[str, ...] = ()
    views: dict[str, View] = Field(default_factory=dict)


class ErrorBudget(Section):
    max_files: int = Field(default=10, ge=0)
    max_share: float = Field(default=0.05, ge=0, le=1)

    def allowed(self, image_count: int) -> int:
        return max(self.max_files, int(self.max_share * image_count))


class SegmenterSettings(Section):
    kind: SegmenterKind = "bundled"
    path: Path | None = None
    hub_name: str | None = None
    structures: tuple[str, ...] = ()
    precision: Literal["fast", "float32"] = "fast"
    batch_size: int = Field(default=8, gt=0, le=256)

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if self.kind == "bundled" and self.path:
            raise ValueError("path needs a kind: trained, checkpoint, cxas, cxas_png or chexmask")
        if self.kind != "checkpoint" and (self.hub_name or self.structures):
            raise ValueError('hub_name and structures need kind = "checkpoint"')
        if self.kind == "checkpoint" and bool(self.path) == bool(self.hub_name):
            raise ValueError("a checkpoint needs either path or hub_name")
        if self.kind == "trained" and not self.path:
            raise ValueError("trained needs path, the folder that `cxrforge train` wrote")
        if self.kind in ("cxas_png", "chexmask") and not self.path:
            raise ValueError(f"{self.kind} needs path, the place of your masks")
        return self


class AnnotationSettings(Section):
    """Needed only for what lies outside the source."""

    imagenome: Path | None = None
    reports: Path | None = None


class LanguageModelSettings(Section):
    url: str = Field(pattern="^https?://")
    model: str
    reword: bool = True
    check: bool = False
    api_key_variable: str = "OPENAI_API_KEY"
    allow_remote: bool = False


class ReleaseSettings(Section):
    version: VersionName | None = None
    cases_per_task: PositiveInt | Literal["all"] = 100
    max_cases_per_patient: int = Field(default=2, gt=0)
    validation_share: float = Field(default=0.2, ge=0, le=1)
    train_share: float = Field(default=0, ge=0, le=1)
    official_splits: bool = False
    only_splits: tuple[Literal["train", "validation", "test"], ...] = ()
    exclude_training_patients: bool = False
    experimental_tasks: tuple[str, ...] = ()
    include_source_images: bool = False
    include_reports: bool = False
    restricted: bool = False
    chains: tuple[Path, ...] = ()
    language_model: LanguageModelSettings | None = None
    seed: int = 0
    verified_only: bool = False
    fresh: bool = False

    def is_unlimited(self, split: str) -> bool:
        """Whether a split takes every case there is. A source's own train split does not."""
        return split == "train" and self.train_share > 0

    @property
    def case_limit(self) -> int:
        return sys.maxsize if self.cases_per_task == "all" else self.cases_per_task

    @field_validator("cases_per_task", mode="wrap")
    @classmethod
    def _one_plain_message(cls, value: object, check: ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value.strip().lower() if isinstance(value, str) else value)
        except ValidationError:
            raise ValueError('give a whole number from 1 up, or "all"') from None

    @model_validator(mode="after")
    def _splits_agree(self) -> Self:
        if "train" in self.only_splits and not (self.official_splits or self.train_share):
            raise ValueError(
                "there is a train split only with official_splits = true or a train_share"
            )
        if self.train_share and self.official_splits:
            raise ValueError("official_splits brings its own train split, so remove train_share")
        if round(self.train_share + self.validation_share, 9) > 1:
            raise ValueError(
                f"train_share ({self.train_share:g}) and validation_share "
                f"({self.validation_share:g}) add up to more than 1, so lower one"
            )
        return self


class DriftSettings(Section):
    pass_rate: float = Field(default=0.1, ge=0, le=1)
    distribution: float = Field(default=0.2, ge=0, le=1)
    image_loss: float = Field(default=0.1, ge=0, le=1)
    min_films: int = Field(default=30, gt=0)
    withhold: bool = False


class DaskSettings(Section):
    scheduler: str | None = None
    max_wait_seconds: float = Field(default=3600, gt=0)

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"((tcp|tls)://)?[\w.:\[\]-]+:\d{1,5}", address):
            raise ValueError('give the scheduler\'s address, such as "tcp://10.0.0.5:8786"')
        return address


class Settings(Section):
    source: Path | Annotated[tuple[Path, ...], Field(min_length=1)] | None = None
    out: Path | None = None
    workers: int | None = Field(default=None, gt=0)
    dask: DaskSettings = DaskSettings()
    images: ImageSettings = ImageSettings()
    errors: ErrorBudget = ErrorBudget()
    segmenter: SegmenterSettings = SegmenterSettings()
    annotations: AnnotationSettings = AnnotationSettings()
    release: ReleaseSettings = ReleaseSettings()
    drift: DriftSettings = DriftSettings()
    tasks_dir: Path | None = None
    rules_dir: Path | None = None
    rules: dict[str, dict[str, Any]] = Field(default_factory=dict)


def load_settings(path: Path | None) -> Settings:
    """Paths in the file are relative to the file, so a scheduled build finds them too."""
    if path is None:
        return Settings()
    values = read_toml(path)
    paths: list[tuple[object, str]] = [
        (values, key) for key in ("source", "out", "tasks_dir", "rules_dir")
    ]
    paths += [(values.get(section), key) for section, key in PATHS_IN_SECTIONS]

    def resolved(value: object) -> object:
        if isinstance(value, list):
            return list(map(resolved, value))
        return (
            (path.parent / Path(value).expanduser()).resolve() if isinstance(value, str) else value
        )

    for section, key in paths:
        if isinstance(section, dict) and key in section:
            section[key] = resolved(section[key])
    return validated(Settings, values, path)
