"""An OpenAI-compatible server on loopback, whose replies a test scripts."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Refusal:
    message: str
    status: int = 400
    code: str | None = None


@dataclass
class Completion:
    text: str | None
    finish_reason: str = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0


class ChatServer(ThreadingHTTPServer):
    """`respond` takes the request's body. It returns text, a message, a failing status, a
    `Refusal` or a `Completion`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], set()
        self.respond = lambda body: "FINAL ANSWER: A"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that timed out has gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.add(self.headers["Authorization"])
        reply = self.server.respond(body)
        status = reply if isinstance(reply, int) else 200
        message = reply if isinstance(reply, dict) else {"content": reply}
        payload = (
            {"choices": [{"message": message}]}
            if status == 200
            else {"error": {"message": self.headers["Authorization"]}}
        )
        if isinstance(reply, Refusal):
            status = reply.status
            payload = {"error": {"message": reply.message, "code": reply.code}}
        elif isinstance(reply, Completion):
            choice = {"message": {"content": reply.text}, "finish_reason": reply.finish_reason}
            usage = {name: getattr(reply, name) for name in ("prompt_tokens", "completion_tokens")}
            payload = {"choices": [choice], "usage": usage}
        content = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
