"""Whether there is a Prefect server to use."""

import os
import re
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
# A variable or a key that gives the address, or moves the profiles that may.
NAMES_A_SERVER = re.compile(r"prefect_api_url|(url|home|profiles_path)\W*=", re.IGNORECASE)


def answers(api_url: str) -> bool:
    import httpx

    try:
        return httpx.get(f"{api_url.rstrip('/')}/health", timeout=5).status_code < 500
    except httpx.HTTPError:
        return False


def configured_server() -> str | None:
    """The address of its API."""
    if not _may_be_configured():
        return None
    from prefect.settings import get_current_settings

    return get_current_settings().api.url or None


def _may_be_configured() -> bool:
    """Importing Prefect to ask takes two seconds, which a build without it should not pay."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")
    texts = list(os.environ)
    for path in map(Path, (profiles, "prefect.toml", "pyproject.toml", ".env")):
        with suppress(OSError):
            texts.append(path.expanduser().read_text(errors="replace"))
    return any(map(NAMES_A_SERVER.search, texts))
