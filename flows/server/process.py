"""`prefect` with the given arguments, for as long as the parent holds this process's stdin open.

It runs in a session of its own, so that Ctrl-C stops the runner first and the server after it.
"""

import os
import runpy
import signal
import threading


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    runpy.run_module("prefect", run_name="__main__")
