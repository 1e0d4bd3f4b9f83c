"""Paths that may be addresses. A password or query may be secret, so neither reaches a message or an output."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

# pathlib leaves one slash of an address's two. Windows' drive letters are too short to be schemes.
SCHEME = r"\b[a-zA-Z][a-zA-Z0-9+]+:[/\\]+"
PASSWORD = re.compile(rf"({SCHEME})[^/\\\s]*@")
QUERY = re.compile(rf"((?:{SCHEME}|/vsi\w+)[^?\s]*)\?\S*?(?=[.,:;)'\"]*(?:\s|$))")
REMOTE = re.compile(r"^[a-z][a-z0-9+]+://|/vsi(curl|s3|gs|az|adls|oss|swift)(_streaming)?[/?]")
# What AWS, CloudFront, Google Cloud, Azure and token schemes add to an address to grant access for a while.
SIGNATURE = re.compile(
    r"x-amz-.*|x-goog-.*|awsaccesskeyid|googleaccessid|signature|expires|policy|key-pair-id|(access_?)?token|api_?key"
    r"|sig|s[tepvr]|s[pd]r|sip|sdd|srt|ss|sk(oid|tid|[tesv])",
    re.IGNORECASE,
)


def is_remote(path: str) -> bool:
    return bool(REMOTE.search(path))


def printable(text: str) -> str:
    """With no secret of any address in it, and no byte of a file name that is not UTF-8."""
    text = QUERY.sub(r"\1", PASSWORD.sub(r"\1", text))
    return text.encode(errors="replace").decode()


def unsigned(path: str) -> str:
    """What stays the same when an address is signed again. Its other parameters may choose what is sent."""
    if not is_remote(path):
        return path
    base, _, query = PASSWORD.sub(r"\1", path).partition("?")
    kept = [pair for pair in query.split("&") if pair and not SIGNATURE.fullmatch(pair.partition("=")[0])]
    return f"{base}?{'&'.join(kept)}" if kept else base


def parts_of(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """The folders and the file name, fit to show."""
    path = os.fspath(path)
    if not is_remote(path):
        return Path(printable(path)).absolute().parts[1:] or ("scene",)
    if wrapped := re.search(r"/vsicurl\?(?:.*&)?url=([^&]*)", path):
        path = unquote(wrapped[1])
    plain = PASSWORD.sub(r"\1", path).partition("?")[0]
    return tuple(unquote(part) for part in plain.rpartition("://")[2].split("/") if part) or ("scene",)


def name_of(path: str | os.PathLike[str]) -> str:
    return parts_of(path)[-1]
