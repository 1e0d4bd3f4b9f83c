"""The exceptions that geoslide raises."""

from collections.abc import Sequence

from geoslide.common.addresses import printable


class GeoslideError(Exception):
    """Bad input. Its message is one line that names the cause and the next step, and holds no secret."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class UsageError(GeoslideError):
    """An option's value makes no sense, whatever the files hold."""


class NotImagery(GeoslideError):
    """A raster is sound, but holds something other than colours."""


class Cancelled(Exception):
    """Raise it in a `progress` function to stop a call. Finished work is kept, as after Ctrl-C."""


def cause(error: BaseException) -> str:
    """The innermost reason for a library's error, on one line."""
    while error.__cause__:
        error = error.__cause__
    reason = str(getattr(error, "strerror", None) or error)
    return printable(" ".join(reason.split())).rstrip(".")[:300]


def some_of(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
