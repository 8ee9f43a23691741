"""Turns the failures that users can mend into a plain message and an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pipeline.errors import CxrforgeError, UsageError


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except CxrforgeError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except BrokenPipeError:
        # As with `| head`. Click ends the program quietly.
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, then run the command again."
        typer.echo(f"Error: {place}{error.strerror or error}. {remedy}", err=True)
        raise typer.Exit(1) from None
