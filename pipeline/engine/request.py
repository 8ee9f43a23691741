"""A build from start to end, the same for Python, the command line and Prefect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.steps import RunStep, run_directly
from pipeline.engine.job import Build, run_build
from pipeline.engine.summary import Summary
from pipeline.engine.unchanged import LastBuild
from pipeline.readings.files import keep
from pipeline.settings import Settings


@dataclass(frozen=True)
class Request:
    sources: Sequence[Path]
    out: Path
    settings: Settings
    # The file that the settings came from, for messages.
    config: Path | None = None
    until: str | None = None
    suites: Sequence[str] = ()
    # A table of verdicts to keep in the output folder.
    review: Path | None = None

    def list_films(self) -> Build:
        # First, since a build reads the verdicts once, as it begins.
        if self.review:
            keep(self.review, self.out)
        return Build(
            self.sources,
            self.out,
            self.settings,
            config=self.config,
            until=self.until,
            suites=self.suites,
        )

    def run(
        self, step: RunStep = run_directly, read_films: Callable[[Build], None] = Build.read_films
    ) -> Summary:
        """`read_films` decides where shards run. If no file has changed, only listing is done."""
        last = LastBuild(self.sources, self.out, self.settings, [self.until, sorted(self.suites)])

        def listing() -> Build | Summary:
            summary = last.summary_if_unchanged()
            return summary if summary and not self.review else self.list_films()

        listed = step("listing", listing)
        if isinstance(listed, Summary):
            return listed
        return run_build(listed, step, read_films, last.remember)
