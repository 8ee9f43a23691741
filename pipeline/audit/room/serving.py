"""Runs the room on the loopback address."""

import errno
import socket

import uvicorn
from fastapi import FastAPI

from pipeline.common.errors import CxrforgeError

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8642


def listen(port: int | None) -> socket.socket:
    """With no port, the usual one if it is free, so that links last from one start to the next."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise CxrforgeError(
            f"Cannot listen on port {port}: {cause}. Give another --port."
        ) from None


def link(listener: socket.socket, token: str) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/r/{token}/"


def server_for(app: FastAPI) -> uvicorn.Server:
    # An access log would hold the readers' links.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", proxy_headers=False, ws="none", lifespan="off"
    )
    return uvicorn.Server(config)
