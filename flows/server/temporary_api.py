"""Prints the address of a Prefect API once it is up, and serves it until standard input closes."""

import gc
import os
import socket
import threading
import time

from flows.server.local import LOOPBACK


def main() -> None:
    # Collecting among the objects that imports make takes a quarter of the start.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
    listener = socket.create_server((LOOPBACK, 0))

    def follow_the_command() -> None:
        # Stopping it sooner could leave a new database half migrated.
        while not server.started:
            time.sleep(0.02)
        try:
            print(f"http://{LOOPBACK}:{listener.getsockname()[1]}/api", flush=True)
            os.read(0, 1)
        finally:
            server.should_exit = True

    threading.Thread(target=follow_the_command, daemon=True).start()
    server.run([listener])
    os._exit(0)


if __name__ == "__main__":
    main()
