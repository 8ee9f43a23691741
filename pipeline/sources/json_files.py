"""JSON that datasets publish."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import read_text


@contextmanager
def parsed(path: Path, expected: str) -> Iterator[Any]:
    """A fault while the content is being used is the file's, and is reported as such."""
    try:
        yield json.loads(read_text(path))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError):
        raise CxrforgeError(f"{path} is not {expected}. Download it again.") from None
