"""The commands that work on a stored release."""

from pathlib import Path
from typing import Annotated

import typer

from flows.terminal.failures import plain_failures
from pipeline.common.errors import CxrforgeError

commands = typer.Typer()
FAULTS_SHOWN = 20
FORMATS = (
    "cxreasonbench, chexstruct, mmxu, chexbench, xpcr, "
    "huggingface, lmms-eval, vlmevalkit, jsonl, sft, grpo, no-pixels or pseudonymous"
)

Release = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="A folder such as DIR/releases/1.0.0.")
]
Source = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, help="The collection, if it has moved since the build."
    ),
]
NewFolder = Annotated[Path, typer.Option(help="A new folder to write to.")]


@commands.command()
def verify(release: Release, source: Source = None) -> None:
    """Check a release's checksums, and every image that it refers to."""
    with plain_failures():
        from pipeline.release.stored import StoredRelease
        from pipeline.release.verify import faults, source_has_moved

        stored = StoredRelease(release, source)
        if found := list(faults(stored)):
            if len(found) == 1 and source_has_moved(stored):
                raise CxrforgeError(
                    f"The source has moved: {stored.source} holds none of the release's films. "
                    "The release's own files are intact. Give --source the collection's folder."
                )
            unshown = len(found) - FAULTS_SHOWN
            more = [f"and {unshown:,} more"] if unshown > 0 else []
            lines = "\n  ".join(found[:FAULTS_SHOWN] + more)
            raise CxrforgeError(
                f"{release} is not as it was written:\n  {lines}\n"
                "Restore those files, or name the right collection with --source."
            )
        typer.echo(
            f"{release} is intact: {len(stored.manifest['checksums']):,} files, and "
            f"{len(stored.films):,} source images in {stored.source}."
        )


@commands.command()
def diff(
    old: Release,
    new: Release,
    csv: Annotated[Path | None, typer.Option(help="Write every changed item to this file.")] = None,
) -> None:
    """Say which items were added, removed, re-keyed or reshuffled, and why."""
    with plain_failures():
        from pipeline.common.spreadsheets import write_csv
        from pipeline.release.diff import diff as compare
        from pipeline.release.stored import StoredRelease

        difference = compare(StoredRelease(old), StoredRelease(new))
        typer.echo(difference.as_text())
        if csv:
            write_csv(csv, difference.COLUMNS, difference.items)
        elif difference.items:
            typer.echo("Add --csv FILE for every item.")


@commands.command()
def gate(
    questions: Annotated[
        Path, typer.Argument(exists=True, help="A release, or a JSON Lines file in MMXU's shape.")
    ],
) -> None:
    """Try guessers that never see an image. Fails if one beats chance."""
    with plain_failures():
        from pipeline.release.gate.run import describe_result, run_gate
        from pipeline.release.gate.verdicts import describe_gate
        from pipeline.release.published_mmxu import read_mmxu
        from pipeline.release.stored import StoredRelease

        if questions.is_dir():
            release = StoredRelease(questions)
            outcome = run_gate(release.items, (), release.films.values(), release.pictures.values())
        else:
            outcome = run_gate(read_mmxu(questions))
        if outcome.leaks:
            lines = "\n  ".join(map(describe_result, outcome.leaks))
            raise CxrforgeError(f"{questions} can be answered without the images:\n  {lines}")
        typer.echo(describe_gate(outcome.as_manifest()))


@commands.command()
def export(
    release: Release,
    format_name: Annotated[str, typer.Option("--format", help=f"{FORMATS}.")],
    out: NewFolder,
    source: Source = None,
    with_source_images: Annotated[
        bool, typer.Option("--with-source-images", help="Embed the films. Mind their terms.")
    ] = False,
) -> None:
    """Write a release in another project's format."""
    with plain_failures():
        from pipeline.release.exports import export as write_export

        typer.echo("\n".join(write_export(release, format_name, out, source, with_source_images)))


@commands.command()
def render(release: Release, out: NewFolder, source: Source = None) -> None:
    """Make a whole release from a no-pixels export and your own copy of its source."""
    with plain_failures():
        from pipeline.release.exports.no_pixels import render as draw
        from pipeline.release.stored import StoredRelease

        typer.echo("\n".join(draw(StoredRelease(release, source), out)))


@commands.command()
def prune(
    out: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="The folder that a build wrote.")
    ],
    keep: Annotated[int, typer.Option(min=1, help="How many numbered releases to keep.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
) -> None:
    """Remove all but the newest releases. One that was given a name is never removed."""
    with plain_failures():
        from pipeline.release.pruning import prune as remove_old

        pruned = remove_old(out, keep, dry_run)
        removed = ", ".join(pruned.removed) or "nothing"
        typer.echo(f"{'Would remove' if dry_run else 'Removed'} {removed}.")
        typer.echo(f"{'Would keep' if dry_run else 'Kept'} {', '.join(pruned.kept)}.")
