"""The failures that users are told about in plain words, without a traceback."""


class CxrforgeError(Exception):
    """The job cannot go on. The message names the file, the cause and the remedy."""


class UsageError(CxrforgeError):
    """An argument is wrong."""


class RefusedError(CxrforgeError):
    """The items failed a check, so no release was written. The report then shows why."""

    def __init__(self, message: str, gate: dict[str, object] | None = None) -> None:
        super().__init__(message)
        # As a manifest would hold it, if it was the gate that they failed.
        self.gate = gate


# The code of a file that is sound, and no film: a dose report, say. It is counted, as no error.
NOT_A_FILM = "not_a_film"
# The code of an error that cost a film one task, and not the others.
TASK_FAILED = "task_failed"


class ImageError(CxrforgeError):
    """One image cannot be processed. It becomes a row in `errors`, and the build goes on."""

    def __init__(self, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.code = code
        # True when the fault lies outside the file, so the next build should try again.
        self.retry = retry
