"""A build's settings, as read from the file given to `--config`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from pipeline.toml_files import Section, read_toml, validated

SegmenterKind = Literal["bundled", "checkpoint", "cxas", "cxas_png", "chexmask"]
SEGMENTER_KINDS = get_args(SegmenterKind)
View = Annotated[
    Literal["PA", "AP", "LATERAL", "UNKNOWN"], BeforeValidator(lambda text: str(text).upper())
]


class ImageSettings(Section):
    max_pixels: int = Field(default=80_000_000, gt=0, le=170_000_000)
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

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if self.kind == "bundled" and self.path:
            raise ValueError("path needs a kind: checkpoint, cxas, cxas_png or chexmask")
        if self.kind != "checkpoint" and (self.hub_name or self.structures):
            raise ValueError('hub_name and structures need kind = "checkpoint"')
        if self.kind == "checkpoint" and bool(self.path) == bool(self.hub_name):
            raise ValueError("a checkpoint needs either path or hub_name")
        if self.kind in ("cxas_png", "chexmask") and not self.path:
            raise ValueError(f"{self.kind} needs path, the place of your masks")
        return self


class ReleaseSettings(Section):
    cases_per_task: int = Field(default=100, gt=0)
    max_cases_per_patient: int = Field(default=2, gt=0)
    validation_share: float = Field(default=0.2, ge=0, le=1)
    experimental_tasks: tuple[str, ...] = ()
    seed: int = 0


class Settings(Section):
    source: Path | None = None
    out: Path | None = None
    workers: int | None = Field(default=None, gt=0)
    images: ImageSettings = ImageSettings()
    errors: ErrorBudget = ErrorBudget()
    segmenter: SegmenterSettings = SegmenterSettings()
    release: ReleaseSettings = ReleaseSettings()
    rules_dir: Path | None = None
    rules: dict[str, dict[str, Any]] = Field(default_factory=dict)


def load_settings(path: Path | None) -> Settings:
    """Paths in the file are relative to the file, so a scheduled build finds them too."""
    if path is None:
        return Settings()
    values = read_toml(path)
    paths = [(values, "source"), (values, "out"), (values, "rules_dir")]
    for section, key in [*paths, (values.get("segmenter"), "path")]:
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = (path.parent / Path(section[key]).expanduser()).resolve()
    return validated(Settings, values, path)
