"""The command line."""

from flows.cli.main import app

__all__ = ["app"]
