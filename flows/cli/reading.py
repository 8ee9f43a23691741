"""`cxrforge read`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.audit import Folder
from flows.cli.releases import Source
from flows.terminal.failures import plain_failures
from pipeline.common.errors import CxrforgeError

commands = typer.Typer()


@commands.command()
def read(
    folder: Folder,
    more_readers: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    reader: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME ...", help="Who gets a link. Default: all who had one, or you."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8642, or any if that is taken.")
    ] = None,
    new_links: Annotated[
        bool, typer.Option("--new-links", help="Replace these readers' links. Their work stays.")
    ] = False,
    export_points: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write the corrections for `train --points`, and stop."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The settings, if they name a tasks_dir."),
    ] = None,
    source: Source = None,
) -> None:
    """Open the reading room, where readers verify and correct keys, and sit the exam."""
    if more_readers and not reader:
        raise typer.BadParameter(f"'{more_readers[0]}' is one too many. Names follow --reader.")
    with plain_failures():
        from pipeline.settings import load_settings
        from pipeline.tasks.own import use_own_tasks

        use_own_tasks(load_settings(config).tasks_dir)
        if export_points:
            _export_points(folder, export_points)
        else:
            _serve(folder, source, [*(reader or []), *(more_readers or [])], port, new_links)


def _serve(
    folder: Path, source: Path | None, names: list[str], port: int | None, new_links: bool
) -> None:
    from pipeline.audit.room.app import create_app
    from pipeline.audit.room.links import reader_tokens
    from pipeline.audit.room.room import Room
    from pipeline.audit.room.serving import link, listen, server_for

    room = Room(folder, source)
    if not (films := room.library.built.source).is_dir():
        raise CxrforgeError(f"{films} is missing. Give --source the collection's folder.")
    with listen(port) as listener:
        tokens = reader_tokens(room.database, names, new_links)
        typer.echo("The reading room is open. Each link is private to its reader.\n")
        for name, token in tokens.items():
            typer.echo(f"  {name.ljust(max(map(len, tokens)))}  {link(listener, token)}")
        port = listener.getsockname()[1]
        typer.echo(f"\nFrom another machine, first: ssh -N -L {port}:127.0.0.1:{port} USER@HOST")
        typer.echo("Everything is saved at once. Ctrl-C closes the room.")
        with suppress(KeyboardInterrupt):
            server_for(create_app(room, tokens)).run([listener])


def _export_points(folder: Path, path: Path) -> None:
    from pipeline.audit.built import Built
    from pipeline.readings.training_points import training_points
    from pipeline.tables.files import replacing

    if path.suffix.lower() != ".jsonl":
        raise typer.BadParameter("give a name that ends in .jsonl.", param_hint="--export-points")
    built = Built(folder)
    lines, left_out = training_points(built.tables)
    for landmark, count in sorted(left_out.items()):
        typer.echo(f"Left out, since no network places it: {landmark} ({count:,})")
    if not lines:
        raise CxrforgeError(f"{folder} has no corrected points to train on. Nothing was written.")
    with replacing(path) as partial:
        partial.write_text(lines, encoding="utf-8")
    typer.echo(
        f"{path}: points on {len(lines.splitlines()):,} films, for `cxrforge train --points`."
    )
