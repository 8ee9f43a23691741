"""Decides which requests reach the room at all.

The token is in the path and never in a cookie, so a browser does not add it to another site's
request, and a server on another port of the same machine is not sent it.
"""

import re
import secrets
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

LINK = re.compile(r"/r/([\w-]+)(?:/.*)?", re.ASCII | re.DOTALL)
# Any port, since a tunnel may listen on another. Refusing other names stops DNS rebinding.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
LARGEST_BODY = 100_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Patients' films must not stay in the browser's cache on the reader's disk.
    "Cache-Control": "no-store",
}


def reader_of(request: Request, tokens: Mapping[str, str]) -> str | None:
    link = LINK.fullmatch(request.scope["path"])
    given = link[1] if link else ""
    return next((name for name, own in tokens.items() if secrets.compare_digest(own, given)), None)


def refusal(request: Request, reader: str | None) -> Response | None:
    headers, host = request.headers, request.headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        return _refused("Open the room as localhost. From another machine, use an SSH tunnel.")
    if reader is None:
        return _refused("This needs a reader's private link, which `cxrforge read` prints.")
    if request.method in ("GET", "HEAD"):
        return None
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if origin not in (None, f"http://{host}") or site not in (None, "same-origin"):
        return _refused("Only the room's own page may change anything.")
    # Another site's form cannot send this type, and its script would have to ask first.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return _refused("Send JSON.", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    length = headers.get("content-length", "")
    if "transfer-encoding" in headers or not length.isdecimal() or int(length) > LARGEST_BODY:
        return _refused("That is too long to keep.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return None


def _refused(message: str, status: int = HTTPStatus.FORBIDDEN) -> Response:
    return PlainTextResponse(message, status)
