"""Text as editors and spreadsheets save it."""

import gzip
import zlib
from pathlib import Path

from bs4 import UnicodeDammit

from pipeline.common.errors import CxrforgeError

# Latin-1 fits any bytes, so nothing is ever guessed.
ENCODINGS = ("utf-8", "windows-1252", "latin-1")


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CxrforgeError(
            f"{path} is a damaged or incomplete archive. Download it again."
        ) from None
    except OSError as error:
        raise CxrforgeError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    return decoded(content)


def first_line(path: Path) -> str:
    """Enough to tell one dataset's table from another's. Empty if the file cannot be read."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            return decoded(file.read(4000)).partition("\n")[0]
    except (OSError, EOFError, zlib.error):
        return ""


def decoded(content: bytes) -> str:
    """A byte order mark decides. Without one, the first of `ENCODINGS` that fits does."""
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")
