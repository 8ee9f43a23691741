"""Builds that are sent SIGKILL in the middle of a write, one for each line of standard input.

Each is a fork of this process, which spares the imports a score of times.
"""

import os
import signal
import sys
from pathlib import Path

import sklearn.linear_model  # noqa: F401

import pipeline.segmentation.runners.graphs.runner  # noqa: F401
from pipeline.tables import files
from tests.support import build


def build_until_it_writes(place, source, out):
    flush = files._flush

    def cut_short_and_die(path):
        if place in path.relative_to(out).as_posix():
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        flush(path)

    files._flush = cut_short_and_die
    build(source, out, workers=1)


if __name__ == "__main__":
    for line in sys.stdin:
        if not (child := os.fork()):
            build_until_it_writes(line.strip(), *map(Path, sys.argv[1:]))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
