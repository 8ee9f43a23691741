"""A build from the command line. It is a flow run only if there is a Prefect server to show it."""

import logging
from typing import Any

import typer

from flows.request import build_request
from flows.server.local import answers, configured_server
from flows.terminal.progress import image_progress
from pipeline.common.errors import CxrforgeError
from pipeline.common.remote import without_secrets
from pipeline.engine import Build, Summary
from pipeline.engine.workers.pool import stop_idle_workers


def build_now(**parameters: Any) -> Summary:
    request = build_request(**parameters)
    if url := configured_server():
        if answers(url):
            return _run_flow(parameters)
        server = without_secrets(url)
        typer.echo(f"Prefect's server at {server} does not answer. Building without it.", err=True)
    return request.run(read_films=_read_films).unless_withheld()


def _read_films(build: Build) -> None:
    with image_progress(build) as progress:
        if build.pending and build.plan.settings.dask.scheduler:
            from flows.cluster import shards_on_dask

            # Dask logs a traceback for every fault that we explain in a line.
            logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
            for report in shards_on_dask(build, progress):
                build.accept(report)
        else:
            build.read_films(progress.advance)
    stop_idle_workers()


def _run_flow(parameters: dict[str, Any]) -> Summary:
    import httpx

    from flows.build_flow import build_cxreasonbench

    # The run's log goes to the server. The terminal shows what it would without one.
    for handler in (*logging.getLogger().handlers, *logging.getLogger("distributed").handlers):
        handler.setLevel(logging.CRITICAL + 1)
    try:
        summary: Summary = build_cxreasonbench(**parameters)
    except httpx.HTTPError as error:
        raise CxrforgeError(
            f"Prefect's server failed ({str(error).partition(' for url')[0]}). Check that it "
            "is up, and that the disks of PREFECT_HOME and the output have room. Finished "
            "work is kept."
        ) from None
    return summary
