"""The exceptions that geoslide raises."""

from geoslide.common.addresses import printable


class GeoslideError(Exception):
    """Bad input. Its message is one line that names the cause and the next step, and holds no secret."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class UsageError(GeoslideError):
    """An option's value makes no sense, whatever the files hold."""


class Cancelled(Exception):
    """Raise it in a `progress` function to stop a call. Finished work is kept, as after Ctrl-C."""


def cause(error: BaseException) -> str:
    """The innermost reason for a library's error, on one line."""
    while error.__cause__:
        error = error.__cause__
    reason = str(getattr(error, "strerror", None) or error)
    return printable(" ".join(reason.split())).rstrip(".")[:300]
