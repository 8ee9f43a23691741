"""A real Prefect server on loopback, as the tests talk to it."""

import socket

import httpx

from tests.support import eventually

BUILD, EVALUATE = "build-cxreasonbench/default", "evaluate-release/default"
# Making a client takes far longer than a request.
HTTP = httpx.Client(timeout=60, limits=httpx.Limits(max_keepalive_connections=0))
# Prefect's server would wait seconds to record task runs in batches, and spend more on its blocks.
QUICK_SERVER = {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
}


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, port, environment):
        self.api = f"http://127.0.0.1:{port}/api"
        # For commands that use it.
        self.environment = environment | {"PREFECT_API_URL": self.api, "DO_NOT_TRACK": "1"}

    def ask(self, method, path, body=None):
        """Tries again, as Prefect's own client does: the answer is 503 while SQLite is locked."""
        url = f"{self.api}/{path}"
        return eventually(lambda: HTTP.request(method, url, json=body).raise_for_status()).json()

    def is_down(self):
        try:
            HTTP.get(f"{self.api}/health")
        except httpx.ConnectError:
            return True

    def deployment(self, name=BUILD):
        return self.ask("GET", f"deployments/name/{name}")

    def due_now(self, name=BUILD, **parameters):
        """A scheduled run, as the server makes one when a schedule falls due."""
        path = f"deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.ask("POST", path, {"parameters": parameters})["id"]

    def build(self, **parameters):
        """Runs the flow in this process. Returns the run's id."""
        from prefect.settings import PREFECT_API_URL, temporary_settings

        from flows.build_flow import build_cxreasonbench

        with temporary_settings({PREFECT_API_URL: self.api}):
            state = build_cxreasonbench(**parameters, return_state=True)
        return str(state.state_details.flow_run_id)

    def run(self, run_id):
        return self.ask("GET", f"flow_runs/{run_id}")

    def ended(self, run_id):
        return eventually(lambda: (run := self.run(run_id))["end_time"] and run)

    def tasks(self, run_id, last):
        """By name, once all up to the `last` have ended. They reach the server a little late."""

        def when_ended():
            tasks = {task["name"]: task for task in self._of_run("task_runs", run_id)}
            return last in tasks and all(task["end_time"] for task in tasks.values()) and tasks

        return eventually(when_ended)

    def artifacts(self, run_id):
        return {artifact["key"]: artifact for artifact in self._of_run("artifacts", run_id)}

    def log(self, task):
        of_task = {"logs": {"task_run_id": {"any_": [task["id"]]}}}
        return "\n".join(line["message"] for line in self.ask("POST", "logs/filter", of_task))

    def _of_run(self, kind, run_id):
        return self.ask("POST", f"{kind}/filter", {"flow_runs": {"id": {"any_": [run_id]}}})
