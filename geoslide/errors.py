"""The one exception that geoslide raises for bad input."""


class GeoslideError(Exception):
    """Its message is one line that names the cause and the next step."""


class UsageError(GeoslideError):
    """An option's value makes no sense, whatever the files hold."""


def cause(error: BaseException) -> str:
    """The innermost reason for a library's error, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")[:300]
