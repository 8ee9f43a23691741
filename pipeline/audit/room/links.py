"""Each reader's private link. It stays the same from one start of the room to the next."""

import getpass
import secrets
from collections.abc import Sequence

from pipeline.audit.room.database import Database
from pipeline.common.errors import UsageError
from pipeline.readings.agreement import PIPELINE
from pipeline.readings.verdict import UNNAMED

LONGEST_NAME = 60
TOKEN_BYTES = 24


def reader_tokens(database: Database, names: Sequence[str], renew: bool = False) -> dict[str, str]:
    """By reader. With no names: all who have a link, or else the user who is logged in."""
    known = {row["reader"]: row["token"] for row in database.run("SELECT * FROM links")}
    spellings = {name.casefold(): name for name in known}
    tokens = {}
    for given in names or list(known) or [getpass.getuser()]:
        # A name that is typed in another case must not split one person's work in two.
        name = spellings.setdefault(_checked(given).casefold(), _checked(given))
        tokens[name] = (not renew and known.get(name)) or secrets.token_urlsafe(TOKEN_BYTES)
    for name, token in tokens.items():
        database.run("INSERT OR REPLACE INTO links VALUES (?, ?)", name, token)
    return tokens


def _checked(given: str) -> str:
    name = " ".join(given.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise UsageError(f"--reader {given!r}: give a name of 1 to {LONGEST_NAME} characters.")
    if name.casefold() in (UNNAMED, PIPELINE):
        raise UsageError(f"--reader {given!r}: the tables use that name already. Give another.")
    return name
