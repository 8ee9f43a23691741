"""From a command's or a deployment's arguments to a request. Arguments win over the settings."""

import importlib.util
from pathlib import Path

from pydantic import ValidationError

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.resources import DEMO_COHORT
from pipeline.engine.request import Request
from pipeline.settings import ReleaseSettings, Settings, load_settings

DEMO_OUT = Path("out/demo")


def build_request(
    source: str | list[str] | None = None,
    out: str | None = None,
    config: str | None = None,
    until: str | None = None,
    suites: str | None = None,
    workers: int | None = None,
    version: str | None = None,
    cases: int | str | None = None,
    review: str | None = None,
    accept_drift: bool = False,
    fresh: bool = False,
) -> Request:
    config_path = Path(config).expanduser() if config else None
    settings = load_settings(config_path if source or config else DEMO_COHORT / "settings.toml")
    if workers:
        settings = settings.model_copy(update={"workers": workers})
    for flag, key, value in (("version", "version", version), ("cases", "cases_per_task", cases)):
        settings = settings if value is None else _with_release(settings, flag, key, value)
    if fresh:
        settings = _with_release(settings, "fresh", "fresh", True)
    if accept_drift:
        drift = settings.drift.model_copy(update={"withhold": False})
        settings = settings.model_copy(update={"drift": drift})
    require_dask(settings, config_path)
    sources, out_path = folders(settings, source, out)
    names = [name.strip().lower() for name in (suites or "").split(",") if name.strip()]
    review_path = Path(review).expanduser() if review else None
    return Request(sources, out_path, settings, config_path, until, names, review_path)


def folders(
    settings: Settings, source: str | list[str] | None = None, out: str | None = None
) -> tuple[list[Path], Path]:
    given = source or settings.source
    out_path = Path(out).expanduser() if out else settings.out
    if given is None and settings.out:
        raise UsageError(
            f"The settings name `out` ({settings.out}) and no `source`. Add `source`, or remove "
            "`out` to build the simulated demo."
        )
    if given is None:
        return [DEMO_COHORT], out_path or DEMO_OUT
    if out_path is None:
        raise UsageError("There is no output folder. Give --out, or set `out` in the settings.")
    sources = [given] if isinstance(given, str | Path) else given
    return [Path(folder).expanduser() for folder in sources], out_path


def require_dask(settings: Settings, config: Path | None) -> None:
    if settings.dask.scheduler and importlib.util.find_spec("prefect_dask") is None:
        raise CxrforgeError(f"{config} sets dask.scheduler. Run `pip install prefect-dask` first.")


def _with_release(settings: Settings, flag: str, key: str, value: int | str) -> Settings:
    try:
        release = ReleaseSettings.model_validate(settings.release.model_dump() | {key: value})
    except ValidationError as error:
        remedy = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UsageError(f"--{flag} is '{value}': {remedy}.") from None
    return settings.model_copy(update={"release": release})
