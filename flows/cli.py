"""The `cxrforge` command. Heavy modules are imported where they are used, so help is instant."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pipeline import __version__
from pipeline.errors import CxrforgeError, UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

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
    """Run the whole job on the bundled, simulated cohort."""
    _run_flow(out=str(out))


@app.command()
def build(
    source: Annotated[Path, typer.Argument(help="The collection's folder, in any known layout.")],
    out: Annotated[Path | None, typer.Option(help="The output folder.")] = None,
    config: Config = None,
    until: Annotated[
        str | None, typer.Option(help="Stop after this table, such as masks or findings.")
    ] = None,
    suites: Annotated[str | None, typer.Option(help="Suite names, separated by commas.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Shards to run at once. Default: one per core.")
    ] = None,
) -> None:
    """Build the tables and a release. Only what is out of date is done again."""
    paths = [str(path) if path else None for path in (out, config)]
    _run_flow(str(source), paths[0], paths[1], until, suites, workers)


@app.command()
def serve(
    config: Config = None,
    cron: Annotated[str | None, typer.Option(help='A schedule, such as "0 2 * * *".')] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The server's loopback port.")] = 4200,
) -> None:
    """Serve the build as a Prefect deployment, starting a server unless one is configured."""
    with _plain_failures():
        from flows.serve import serve as serve_deployment

        serve_deployment(config, cron, port)


@app.command()
def export(
    origin: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A build's folder.")],
    format_name: Annotated[str, typer.Option("--format", help="chexstruct: one CSV per task.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
) -> None:
    """Write a build's findings in another project's format."""
    with _plain_failures():
        from pipeline.release.exports import export as write_export

        typer.echo("\n".join(write_export(origin, format_name, out)))


@app.command()
def validate(
    data: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="Holds nih, wingspan and airways."),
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
    with _plain_failures():
        from pipeline.settings import load_settings
        from pipeline.validation.run import validate as run_checks

        announce = partial(typer.echo, err=True)
        settings = load_settings(config)
        table = run_checks(data, out, settings, "tune" if tuning else "test", verdicts, announce)
        typer.echo(f"{table}\nTable: {out / 'validation.md'}\nContact sheets: {out / 'sheets'}")


def _run_flow(
    source: str | None = None,
    out: str | None = None,
    config: str | None = None,
    until: str | None = None,
    suites: str | None = None,
    workers: int | None = None,
) -> None:
    with _plain_failures():
        from flows.display import summary_text
        from flows.request import PREPARED, prepare_build

        prepared = prepare_build(source, out, config, until, suites, workers)
        typer.echo(f"Found {prepared.image_count:,} images. Starting Prefect.", err=True)
        os.environ.setdefault("PREFECT_LOGGING_TO_API_ENABLED", "false")
        logging.disable(logging.CRITICAL)
        from flows.build_flow import build_cxreasonbench
        from flows.local_server import prefect_api

        PREPARED.set(prepared)
        with prefect_api():
            summary = build_cxreasonbench(source, out, config, until, suites, workers)
        typer.echo(summary_text(summary))


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except CxrforgeError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, then run the command again."
        typer.echo(f"Error: {place}{error.strerror or error}. {remedy}", err=True)
        raise typer.Exit(1) from None
