"""The `cxrforge` command. Heavy modules are imported where they are used, so help is instant."""

import atexit
import gc
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flows.cli import audit, evaluation, reading, releases, training
from flows.terminal.failures import plain_failures
from pipeline import __version__

if TYPE_CHECKING:
    from pipeline.engine import Summary

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(audit.commands)
app.add_typer(reading.commands)
app.add_typer(releases.commands)
app.add_typer(evaluation.commands)
app.add_typer(training.commands)

Config = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A TOML settings file.")
]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cxrforge {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn chest radiographs into versioned benchmarks for vision-language models."""


@app.command()
def demo(out: Annotated[Path, typer.Option(help="The output folder.")] = Path("out/demo")) -> None:
    """Run the whole job on the bundled, simulated cohort, and score a baseline on it."""
    if release := _build(out=str(out)).release:
        with plain_failures():
            from flows.terminal.scores import scores_text
            from pipeline.evaluation.options import Options
            from pipeline.evaluation.run import evaluate

            run = out / "evaluations" / release.path.name / "random"
            scores = evaluate(release.path, run, Options(model="random"))
            typer.echo(f"\n{scores_text(scores, by_task=False)}")


@app.command()
def build(
    source: Annotated[
        list[Path], typer.Argument(help="Each collection's folder, in any known layout.")
    ],
    out: Annotated[Path | None, typer.Option(help="The output folder.")] = None,
    config: Config = None,
    until: Annotated[
        str | None, typer.Option(help="Stop after this table, such as masks or findings.")
    ] = None,
    suites: Annotated[str | None, typer.Option(help="Suite names, separated by commas.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Shards to run at once. Default: one per core.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="The release's name. Default: from what changed.")
    ] = None,
    cases: Annotated[str | None, typer.Option(help="Cases per task, or all. Default: 100.")] = None,
    review: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="Verdicts saved from the report. They are kept."
        ),
    ] = None,
    accept_drift: Annotated[
        bool, typer.Option("--accept-drift", help="Release even if drift would withhold it.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Sample anew, keeping no case of earlier releases.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what was recognised, and write nothing.")
    ] = False,
) -> None:
    """Build the tables and a release. Only what is out of date is done again."""
    parameters: dict[str, Any] = {
        "source": list(map(str, source)) if len(source) > 1 else str(source[0]),
        "config": config and str(config),
        "until": until,
        "suites": suites,
        "workers": workers,
        "version": version,
        "cases": cases,
        "accept_drift": accept_drift,
        "fresh": fresh,
    }
    if not dry_run:
        _build(**parameters, out=out and str(out), review=review and str(review))
        return
    with plain_failures():
        from flows.request import build_request
        from pipeline.engine.preview import preview

        # Nothing is written, so it needs no output folder of the user's.
        plan = build_request(**parameters, out=str(out or "out/dry-run")).list_films().plan
        typer.echo("\n".join(preview(plan)))


@app.command()
def serve(
    config: Config = None,
    cron: Annotated[str | None, typer.Option(help='A schedule, such as "0 2 * * *".')] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The server's loopback port.")] = 4200,
) -> None:
    """Serve the Prefect deployments, starting a server unless one is configured."""
    with plain_failures():
        from flows.server.serve import serve as serve_deployment

        serve_deployment(config, cron, port)


@app.command()
def validate(
    data: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="Holds the public collections."),
    ],
    out: Annotated[Path, typer.Option(help="The output folder.")] = Path("out/validation"),
    config: Config = None,
    verdicts: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A reader's verdicts, as CSV.")
    ] = None,
    tuning: Annotated[
        bool, typer.Option("--tuning", help="Use the tuning patients and spare the test ones.")
    ] = False,
) -> None:
    """Measure the configured segmenter on real films of patients it was not trained on."""
    with plain_failures():
        from pipeline.settings import load_settings
        from pipeline.validation.run import validate as run_checks

        announce = partial(typer.echo, err=True)
        settings = load_settings(config)
        table = run_checks(data, out, settings, "tune" if tuning else "test", verdicts, announce)
        typer.echo(f"{table}\nTable: {out / 'validation.md'}\nContact sheets: {out / 'sheets'}")


@app.command()
def benchmark(
    films: Annotated[Path, typer.Argument(help="A collection of real films, in any known layout.")],
    out: Annotated[Path, typer.Option(help="For the table and scratch files.")] = Path(
        "out/benchmark"
    ),
    parts: Annotated[
        str, typer.Option(help="Any of speed, cxas, agreement, scale and tables, with commas.")
    ] = "",
    images: Annotated[int, typer.Option(min=10, help="Films in the largest build.")] = 10_000,
    rows: Annotated[int, typer.Option(min=10, help="Images in the generated tables.")] = 377_110,
) -> None:
    """Measure speed, memory and size on this machine. In full it takes an hour and 20 GB."""
    with plain_failures():
        from pipeline.speed.run import benchmark as run_parts

        chosen = [name.strip().lower() for name in parts.split(",") if name.strip()]
        table = run_parts(films, out, chosen, images, rows, partial(typer.echo, err=True))
        typer.echo(f"{table}\nTable: {out / 'benchmark.md'}")


def _build(**parameters: Any) -> "Summary":
    with plain_failures():
        # Otherwise the collector walks every imported object once more, for a second or two.
        atexit.register(gc.freeze)
        # A build holds millions of rows, which it would walk again and again to find no cycle.
        gc.set_threshold(200_000, 10, 100)
        from flows.cli.building import build_now
        from flows.terminal.progress import summary_text
        from pipeline.engine.summary import WithheldError

        try:
            summary = build_now(**parameters)
        except WithheldError as withheld:
            typer.echo(summary_text(withheld.summary))
            raise
        typer.echo(summary_text(summary))
        return summary
