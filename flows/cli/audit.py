"""The commands that look into a build."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.releases import Source
from flows.terminal.failures import plain_failures

commands = typer.Typer()
Folder = Annotated[
    Path,
    typer.Argument(exists=True, file_okay=False, metavar="DIR", help="A build's output folder."),
]


@commands.command()
def report(folder: Folder, source: Source = None) -> None:
    """Write the report, DIR/report/index.html. Every build does this too."""
    with plain_failures():
        from pipeline.audit.built import Built
        from pipeline.audit.report import write_report

        page, notes = write_report(Built(folder, source), afresh=True)
        typer.echo("\n".join([*notes, str(page.resolve())]))


@commands.command()
def explain(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="ID", help="An item, case, image or path.")],
    picture: Annotated[Path | None, typer.Option(help="Default: in DIR/explained.")] = None,
    source: Source = None,
) -> None:
    """Show everything behind an item's key, or why a film is not in the release."""
    with plain_failures():
        from flows.terminal.tables import printable, table_text
        from pipeline.audit.built import Built
        from pipeline.audit.explain import explain as sections

        for section in sections(Built(folder, source), name, picture):
            typer.secho(f"\n{printable(section.title)}", bold=True)
            for line in section.lines:
                typer.echo(f"  {printable(line)}")
            if section.table:
                typer.echo(
                    table_text(section.table[0], section.table[1:], left=(0, 2, 3)), nl=False
                )


@commands.command()
def query(
    folder: Folder,
    sql: Annotated[str, typer.Argument(help="One SELECT. `show tables` lists the tables.")],
    out: Annotated[Path | None, typer.Option(help="A .csv or .parquet file for every row.")] = None,
    rows: Annotated[int, typer.Option(min=1, help="The most rows to print.")] = 200,
) -> None:
    """Run read-only DuckDB SQL over the tables and releases."""
    with plain_failures():
        from flows.terminal.tables import result_text
        from pipeline.audit.query import query as run
        from pipeline.audit.query import save

        result = run(folder, sql)
        if out:
            save(result, out, folder)
        typer.echo(f"{out}: {len(result):,} rows" if out else result_text(result, rows))
