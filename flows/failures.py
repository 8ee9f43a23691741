"""Turns the failures that users can mend into a plain message and an exit status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pipeline.errors import CxrforgeError, UsageError


def log_without_tracebacks() -> None:
    """Prefect logs one for every failure, which buries the message of those that we foresee."""

    def drop_traceback(record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(record.exc_info[1], CxrforgeError):
            record.exc_info = None
        return True

    for name in ("flow_runs", "task_runs", "flow_engine", "engine"):
        logging.getLogger(f"prefect.{name}").addFilter(drop_traceback)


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
