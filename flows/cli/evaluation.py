"""The commands that evaluate, score and compare models, and describe a release for a paper."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.releases import Source
from flows.terminal.failures import plain_failures
from pipeline.common.errors import UsageError

commands = typer.Typer()
PROGRESS_EVERY = 200
Run = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="A folder that `evaluate` wrote.")
]


@commands.command()
def evaluate(
    release: Annotated[Path, typer.Argument(exists=True, help="A release, or MMXU-test.jsonl.")],
    model: Annotated[
        str,
        typer.Option(help="oracle, random, unsure, measurer, hf:NAME if local, or a served one."),
    ],
    out: Annotated[Path, typer.Option(help="The run's folder. Give the same one to resume.")],
    url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible address. Default: OPENAI_BASE_URL.")
    ] = None,
    key_variable: Annotated[
        str, typer.Option(help="The variable that holds the key.")
    ] = "OPENAI_API_KEY",
    allow_remote: Annotated[
        bool,
        typer.Option("--allow-remote", help="Send a credentialed source's films off this machine."),
    ] = False,
    source: Source = None,
    suites: Annotated[str | None, typer.Option(help="Suite names, separated by commas.")] = None,
    split: Annotated[
        str | None, typer.Option(help="train, validation, test or all. Default: all but train.")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="At most this many cases of each task.")] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Withhold the images.")] = False,
    audit: Annotated[
        bool, typer.Option("--audit", help="Ask each question again with its film altered.")
    ] = False,
    carry_over: Annotated[
        Path | None,
        typer.Option(help="A run on an earlier version, whose replies are reused where they fit."),
    ] = None,
    samples: Annotated[int, typer.Option(help="Above 1: sample, and take the majority.")] = 1,
    likelihood: Annotated[
        bool, typer.Option("--likelihood", help="For a local model: take the likeliest letter.")
    ] = False,
    max_tokens: Annotated[
        int | None, typer.Option(help="The longest reply. Default: 16,384 served, 4,096 local.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(help="Replaces the system prompt. Give '' for none.")
    ] = None,
    extra: Annotated[
        str | None, typer.Option(help="More fields for each request, as a JSON object.")
    ] = None,
    image_size: Annotated[int, typer.Option(help="An image's longer side, at most.")] = 1024,
    max_images: Annotated[
        int | None, typer.Option(help="Send at most this many images in one request.")
    ] = None,
    judge: Annotated[
        str | None, typer.Option(help="A served model to read the replies that the rules cannot.")
    ] = None,
    judge_url: Annotated[str | None, typer.Option(help="Its address. Default: --url.")] = None,
    judge_key_variable: Annotated[
        str | None, typer.Option(help="The variable that holds its key.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For --limit, re-evaluation and local sampling.")] = 0,
    concurrency: Annotated[int, typer.Option(help="Conversations at once.")] = 4,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for one reply.")] = 600,
    retries: Annotated[int, typer.Option(help="Further tries after a 429, 5xx or time-out.")] = 4,
) -> None:
    """Put a model through a release, and score it. Fails if any reply is missing."""
    given = {name: value for name, value in locals().items() if name not in ("release", "out")}
    with plain_failures():
        from flows.terminal.scores import scores_text
        from pipeline.evaluation.options import parse_options
        from pipeline.evaluation.run import evaluate as run

        scores = run(release, out, parse_options(**given), _show_progress, announce=_announce)
        typer.echo(scores_text(scores))
    if scores.summary["missing"] or scores.summary["audit_missing"]:
        raise typer.Exit(1)


@commands.command()
def score(run: Run) -> None:
    """Score a run's stored replies again, without asking the model."""
    with plain_failures():
        from flows.terminal.scores import scores_text
        from pipeline.evaluation.scoring import score as score_run

        typer.echo(scores_text(score_run(run)))


@commands.command()
def compare(
    runs: Annotated[
        list[Path], typer.Argument(exists=True, file_okay=False, help="Two or more runs.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A folder for the tables (CSV, Markdown, LaTeX) and plot.")
    ] = None,
    by: Annotated[
        str, typer.Option(help="Also print by task, stage, view, sex, age or source; use commas.")
    ] = "",
) -> None:
    """Compare runs on the cases that they share, each tested against the first."""
    with plain_failures():
        from flows.terminal.scores import comparison_text
        from pipeline.evaluation.comparison import BREAKDOWNS
        from pipeline.evaluation.comparison import compare as compare_runs
        from pipeline.paper.comparison import write_comparison

        breakdowns = [name.strip().lower() for name in by.split(",") if name.strip()]
        if not set(breakdowns) <= set(BREAKDOWNS):
            raise UsageError(f"--by {by}: use any of {', '.join(BREAKDOWNS)}.")
        comparison = compare_runs(runs)
        if out:
            write_comparison(comparison, out)
        typer.echo(comparison_text(comparison, breakdowns))
        typer.echo(f"Tables and plot: {out}" if out else "Add --out DIR for tables and a plot.")


@commands.command()
def stats(
    release: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A release.")],
    out: Annotated[Path, typer.Option(help="The output folder.")] = Path("out/stats"),
    source: Source = None,
    case: Annotated[str | None, typer.Option(help="The case_id of the worked case.")] = None,
) -> None:
    """Write the tables and figures that describe a release in a paper."""
    with plain_failures():
        from pipeline.paper.stats import write_stats

        for note in write_stats(release, out, source, case):
            typer.echo(f"Note: {note}")
        typer.echo(f"Tables and figures: {out}")


def _announce(text: str) -> None:
    typer.echo(text, err=True)


def _show_progress(replies: int) -> None:
    if replies % PROGRESS_EVERY == 0:
        typer.echo(f"Replies: {replies:,}", err=True)
