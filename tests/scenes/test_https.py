import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import geopandas as gpd
import pytest
import shapely
import trustme
from made import assert_finds, drawn, on_map, save


@pytest.fixture
def server(tmp_path):
    """Serves one COG by ranges on loopback, and counts the bytes."""
    data, sent = Path(save("cog.tif", drawn(3200, 3200)[0], driver="COG", compress="deflate")).read_bytes(), []

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.partition("?")[0] != "/cog.tif":
                return self.send_error(404)
            start, end = map(int, self.headers.get("Range", f"bytes=0-{len(data) - 1}")[6:].split("-"))
            body = data[start : end + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            if self.command == "GET":
                sent.append(self.wfile.write(body) / len(data))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as httpd:
        httpd.socket = context.wrap_socket(httpd.socket, server_side=True)
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{httpd.server_port}", sent
        httpd.shutdown()


def command(*arguments):
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "GDAL_CURL_CA_BUNDLE", "SSL_CERT_FILE"), str(Path("ca.pem").absolute()))
    return subprocess.run(
        [sys.executable, "-m", "geoslide", *arguments], env=os.environ | trust, capture_output=True, text=True
    )


def test_a_cog_is_read_in_part_and_its_token_stays_secret(server):
    address, sent = server
    on_map([area := shapely.box(0, 0, 320, 320)]).to_file("area.gpkg")
    done = command(
        "detect", f"{address}/cog.tif?token=SECRET", "-o", "out.geojson", "--aoi", "area.gpkg", "--tile", "512"
    )
    assert_finds(gpd.read_file("out.geojson"), [scar for scar in drawn(3200, 3200)[1] if scar.intersects(area)])
    assert sum(sent) < 0.25
    failed = command("detect", f"{address}/gone.tif?token=SECRET", "-o", "gone.geojson")
    assert failed.returncode == 1
    assert "404" in failed.stderr
    assert "SECRET" not in done.stderr + failed.stderr + Path("out.geojson").read_text()
