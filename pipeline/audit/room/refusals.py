"""Requests that the room understands and will not carry out. The reader is shown the message."""

from http import HTTPStatus

from pipeline.common.errors import CxrforgeError


class RefusedError(CxrforgeError):
    status = HTTPStatus.FORBIDDEN


class NotFoundError(RefusedError):
    status = HTTPStatus.NOT_FOUND


class OutdatedError(RefusedError):
    """Another tab or a rebuild has changed what the page shows, so the page must load it again."""

    status = HTTPStatus.CONFLICT
