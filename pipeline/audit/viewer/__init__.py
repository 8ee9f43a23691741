"""The film viewer that the reading room and the report share."""

from pathlib import Path

SCRIPT, STYLE = (Path(__file__).with_name(name) for name in ("viewer.js", "viewer.css"))
