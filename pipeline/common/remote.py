"""What may be sent to a model's address, and the client that sends it."""

import ipaddress
import os
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from pipeline.common.errors import UsageError

if TYPE_CHECKING:
    from openai import OpenAI


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def without_secrets(url: str) -> str:
    """Fit to store: no user, password or query."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def openai_client(url: str, key_variable: str, timeout: float, retries: int) -> "OpenAI":
    """The SDK backs off and tries again after a time-out, a 429 or a 5xx."""
    from openai import DefaultHttpxClient, OpenAI

    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise UsageError(
            f"'{without_secrets(url)}' is no address. Give one like http://localhost:8000/v1."
        )
    return OpenAI(
        base_url=url.partition("?")[0],
        # Such as Azure's api-version.
        default_query=dict(parse_qsl(urlsplit(url).query)),
        # Local servers take any key, and the SDK insists on one.
        api_key=os.environ.get(key_variable) or "none",
        timeout=timeout,
        max_retries=retries,
        # A proxy or a redirect could carry what was meant for this machine off it.
        http_client=DefaultHttpxClient(follow_redirects=False, trust_env=not is_local(url)),
    )
