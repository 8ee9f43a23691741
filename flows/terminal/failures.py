"""Turns the failures that users can mend into a plain message and an exit status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.memory import is_out_of_memory


def log_without_tracebacks() -> None:
    """Prefect logs one for every failure, which buries the message of those that we foresee."""

    def drop_traceback(record: logging.LogRecord) -> bool:
        error = record.exc_info and record.exc_info[1]
        if error and (isinstance(error, CxrforgeError) or is_out_of_memory(error)):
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
    except Exception as error:
        if is_out_of_memory(error):
            message = (
                "Out of memory. Free some, or use fewer --workers, then run the command again. "
                "Finished work is kept."
            )
        elif isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            message = (
                f"{place}{error.strerror or error}. Check the path, its permissions and the free "
                "space, then run the command again."
            )
        else:
            raise
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(1) from None
