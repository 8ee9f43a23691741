import shutil

import pytest
from fastapi.testclient import TestClient

from pipeline.audit.room.app import create_app
from pipeline.audit.room.room import Room

READERS = ("Ann", "Bo", "Cy", "model:M")


@pytest.fixture
def out(release, tmp_path):
    """A build with every suite, for readers to work in."""
    return shutil.copytree(release.parents[1], tmp_path / "out")


class Visitor:
    """One reader's requests, as her page makes them. Any that is refused fails the test."""

    def __init__(self, app, token):
        self.http = TestClient(app, base_url=f"http://localhost/r/{token}/")

    def get(self, address, **query):
        return self.http.get(address, params=query).raise_for_status().json()

    def post(self, address, query=None, **body):
        return self.http.post(address, params=query, json=body).raise_for_status().json()

    def judge(self, case, verdict, answer=None):
        token = self.post("case/key", case, answer=answer)["token"]
        return self.post("case/verdict", case, verdict=verdict, token=token)


@pytest.fixture
def open_room():
    """Opens a build's room. Returns Ann, Bo, Cy and a model, whose links end in 0 to 3."""

    def visitors(folder):
        tokens = {name: f"secret{at}" for at, name in enumerate(READERS)}
        app = create_app(Room(folder), tokens)
        return [Visitor(app, token) for token in tokens.values()]

    return visitors
