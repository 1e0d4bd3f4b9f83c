"""A file server on loopback that answers by ranges, and can misbehave."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers))
        refusal = self.server.refuse(self)
        file = self.server.folder / unquote(self.path.partition("?")[0]).lstrip("/")
        if isinstance(refusal, bytes):
            return self.wfile.write(refusal)
        if refusal or not file.is_file():
            return self.send_error(refusal or 404)
        data = file.read_bytes()
        start, end = map(int, self.headers.get("Range", f"bytes=0-{len(data) - 1}")[6:].split("-"))
        body = data[start : end + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", etag(file))
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(body)
            with suppress(OSError):  # a client may want only the headers
                self.wfile.write(body)

    do_HEAD = do_PUT = do_GET

    def log_message(self, *_):
        pass


def etag(file):
    return f'"{hashlib.sha256(repr(Path(file).stat().st_mtime_ns).encode()).hexdigest()[:16]}"'


@contextmanager
def serving(folder, tls=None):
    """Set the server's `refuse` to a function of the request that gives a status, raw bytes, or None to serve it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.folder = Path(folder).absolute()
        server.requests = []
        server.sent = 0
        server.refuse = lambda request: None
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http{'s' * bool(tls)}://{server.host}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
