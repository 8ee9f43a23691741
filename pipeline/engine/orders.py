"""A shard's work in a form that can be sent to another machine with the same files."""

import socket
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.engine.plan import Plan
from pipeline.engine.shard import ShardReport, run_shard
from pipeline.engine.stages import Stages
from pipeline.tables.files import PARTIAL

_lock = threading.Lock()
# The last build's stages, so that a worker loads the networks once.
_stages: dict[Path, Stages] = {}


class Order:
    """Not a dataclass, which Prefect would search record by record for futures."""

    def __init__(self, plan: Plan, shard: str, token: Path) -> None:
        self.shard, self._records, self._token = shard, plan.shards[shard], token
        self._arguments = (
            plan.source,
            plan.out,
            plan.settings,
            plan.rules,
            plan.stages[-1],
            plan.report_folders,
            plan.readers,
        )
        self._fingerprints = plan.fingerprints

    def run(self) -> ShardReport:
        stages, host = self._own_stages(), socket.gethostname()
        if differing := [
            n for n, own in stages.fingerprints.items() if own != self._fingerprints[n]
        ]:
            raise CxrforgeError(
                f"{host} has other code or weights for the {differing[0]} stage. Install the same "
                "cxrforge on every machine, and restart the workers."
            )
        # Or its own missing mount would be blamed on the films.
        if len(self._records) > 1 and not any(
            (stages.source / record.path).exists() for record in self._records
        ):
            raise CxrforgeError(f"{host} cannot see the films in {stages.source}. Mount it there.")
        return run_shard(stages, self.shard, self._records)

    def _own_stages(self) -> Stages:
        with _lock:
            if not self._token.exists():
                raise CxrforgeError(
                    f"{socket.gethostname()} cannot see {self._token.parent}. Put the output on a "
                    "file system that every machine mounts at the same path."
                )
            if self._token not in _stages:
                _stages.clear()
                _stages[self._token] = Stages(*self._arguments)
            return _stages[self._token]


def orders(plan: Plan, shards: list[str]) -> Iterator[Order]:
    """The next build clears the token away, which voids any order left over from this one."""
    token = plan.work / f".{uuid.uuid4().hex}{PARTIAL}"
    token.touch()
    return (Order(plan, shard, token) for shard in shards)
