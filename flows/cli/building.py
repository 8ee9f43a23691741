"""A build from the command line, which should wait for Prefect as little as it can."""

import logging
import os
from collections.abc import Callable
from typing import Any

import typer

from flows.request import PREPARED, Prepared, prepare_build
from flows.server.local import TemporaryServer, configured_server_answers
from flows.terminal.progress import image_progress
from pipeline.common.errors import CxrforgeError
from pipeline.engine import Summary


def build_now(**parameters: Any) -> Summary:
    os.environ.setdefault("PREFECT_LOGGING_TO_API_ENABLED", "false")
    logging.disable(logging.CRITICAL)
    with prepare_build(**parameters) as build:
        typer.echo(f"Found {build.image_count:,} images.", err=True)
        has_server = configured_server_answers()
        if not (build.pending or has_server):
            # No shard to hand out and no server to show the run, so Prefect has nothing to do.
            typer.echo("No image needs reading. Bringing the rest up to date.", err=True)
            return build.finish().unless_withheld()
        with image_progress(build) as progress:
            PREPARED.set(Prepared(build, progress))
            if has_server:
                return _flow()(**parameters)
            with TemporaryServer() as server:
                flow = _flow()
                if not build.plan.settings.dask.scheduler:
                    build.get_ahead(progress.advance)
                with server.in_use():
                    return flow(**parameters)


def _flow() -> Callable[..., Summary]:
    import httpx

    from flows.build_flow import build_cxreasonbench

    def run(**parameters: Any) -> Summary:
        try:
            summary: Summary = build_cxreasonbench(**parameters)
            return summary
        except httpx.HTTPError as error:
            raise CxrforgeError(
                f"Prefect's server failed ({str(error).partition(' for url')[0]}). Check that it "
                "is up, and that the disks of PREFECT_HOME and the output have room. Finished "
                "work is kept."
            ) from None

    return run
