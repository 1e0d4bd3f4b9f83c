"""Scenes behind addresses. The server is in this process, so geoslide runs in another."""

import os
import re
import sqlite3
import ssl
import time
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pytest
import shapely
import trustme
from made import assert_finds, command, drawn, on_map, run, save
from served import serving

from geoslide.common.addresses import name_of, printable, unsigned

NANO = ("--model", "yolox-pro-nano")


@pytest.fixture
def server(rgb):
    Path("www/bucket").mkdir(parents=True)
    save("www/bucket/a.tif", rgb, driver="COG")
    with serving("www") as server:
        yield server


def assert_no_secret(*results):
    assert not any("HUSH" in result.stdout + result.stderr or "Traceback" in result.stderr for result in results)
    assert not [file for file in Path().glob("out*") if b"HUSH" in file.read_bytes()]


@pytest.mark.slow
def test_a_cog_is_read_in_part_over_https(monkeypatch):
    scars = drawn(3200, 3200)[1]
    size = Path(save("cog.tif", drawn(3200, 3200)[0], driver="COG", compress="deflate")).stat().st_size
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    for name in ("CURL_CA_BUNDLE", "GDAL_CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, str(Path("ca.pem").absolute()))
    area = shapely.box(0, 0, 320, 320)
    on_map([area]).to_file("area.gpkg")
    with serving(".", context) as server:
        options = ("--aoi", "area.gpkg", "--tile", 512, *NANO)
        done = command("detect", f"{server.url}/cog.tif?token=HUSH", "-o", "out.geojson", *options)
        failed = command("detect", f"{server.url}/gone.tif?token=HUSH", "-o", "gone.geojson")
    assert_finds(gpd.read_file("out.geojson"), [scar for scar in scars if scar.intersects(area)])
    assert server.sent < 0.25 * size
    assert failed.returncode == 1
    assert "404" in failed.stderr
    assert_no_secret(done, failed)


@pytest.mark.slow
def test_no_secret_reaches_an_output_and_no_bad_reply_stops_a_survey(server):
    server.refuse = lambda request: b"not HTTP\r\n\r\n" if "odd" in request.path else None
    lines = [
        f"/vsicurl/{server.url}/bucket/a.tif?sig=HUSH",
        f"/vsicurl/{server.url}/gone.tif?sig=HUSH",
        f"http://user:HUSH@{server.host}/bucket/a.tif?id=2",
        f"http://user:HUSH@{server.host}/odd.tif",
    ]
    Path("list.txt").write_text("\n".join(lines))
    done = command("survey", "list.txt", "-o", "out.gpkg", "--report", "out.html", *NANO)
    assert len(gpd.read_file("out.gpkg")) == 12
    assert sorted(gpd.read_file("out.gpkg", layer="coverage")["status"]) == ["done", "done", "failed", "failed"]
    assert_no_secret(done)


@pytest.mark.parametrize("address", ["http://{}/a.gpkg?sig=HUSH", "http://me:HUSH@{}/a.shp"])
def test_a_refused_address_is_named_without_its_secret(server, scene, address):
    address = address.format(server.host)
    results = [
        run("detect", scene, "-o", "out.gpkg", "--aoi", address),
        run("detect", scene, "-o", "out.gpkg", "--model", address),
        run("detect", scene, "-o", "out.gpkg", address),
        run("evaluate", address, "--truth", address),
        run("evaluate", scene, "--truth", address),
    ]
    assert all(result.exit_code and re.search(r"a\.(gpkg|shp)", result.stderr) for result in results)
    assert_no_secret(*results)


@pytest.mark.parametrize(
    ("address", "stable"),
    [
        ("https://h/a.tif?X-Amz-Signature=HUSH&X-Amz-Date=1", "https://h/a.tif"),
        ("https://h/a.tif?id=7&st=1&se=2&sp=r&sv=3&sr=b&skoid=4&sig=HUSH", "https://h/a.tif?id=7"),
        ("/vsicurl/https://me:HUSH@h/a.tif?token=HUSH", "/vsicurl/https://h/a.tif"),
    ],
)
def test_what_is_kept_of_an_address(address, stable):
    assert unsigned(address) == stable
    assert name_of(address) == "a.tif"
    assert printable(f"Cannot read {address}. Next.") == f"Cannot read {stable.partition('?')[0]}. Next."


@pytest.mark.slow
@pytest.mark.parametrize("status", [403, 405, 501])
def test_a_server_that_refuses_head(server, scars, status):
    server.refuse = lambda request: status if request.command == "HEAD" else None
    arguments = ("survey", f"{server.url}/bucket/a.tif", "-o", "out.gpkg", *NANO)
    assert "Running" in command(*arguments).stderr
    assert_finds(gpd.read_file("out.gpkg"), scars)
    assert "Running" not in command(*arguments).stderr


@pytest.mark.slow
def test_eight_seconds_of_503_are_waited_out(server, scars):
    began = []

    def busy(request):
        if not began and not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            began.append(time.monotonic())
        return 503 if began and time.monotonic() < began[0] + 8 else None

    server.refuse = busy
    assert command("detect", f"{server.url}/bucket/a.tif", "-o", "out.gpkg", *NANO).returncode == 0
    assert began
    assert_finds(gpd.read_file("out.gpkg"), scars)


@pytest.mark.slow
def test_an_address_that_is_signed_again_resumes_until_its_file_changes(server):
    def runs(signature):
        done = command("survey", f"{server.url}/bucket/a.tif?sig={signature}", "-o", "out.gpkg", *NANO)
        assert len(gpd.read_file("out.gpkg")) == 12
        return "Running" in done.stderr

    assert [runs("one"), runs("two")] == [True, False]
    os.utime("www/bucket/a.tif")
    assert runs("two")
    with closing(sqlite3.connect("out.gpkg.progress")) as record:
        assert record.execute("SELECT count(DISTINCT job) FROM tiles").fetchone() == (1,)


@pytest.mark.slow
@pytest.mark.parametrize("user", ["none", "keys", "empty profile"])
def test_s3_resumes_and_never_asks_for_the_machines_credentials(server, monkeypatch, tmp_path, user):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with serving("www") as metadata:  # stands in for the cloud's own address
        settings = {"HOME": str(tmp_path), "AWS_S3_ENDPOINT": server.host, "AWS_HTTPS": "NO"}
        settings |= {"AWS_VIRTUAL_HOSTING": "FALSE", "CPL_AWS_AUTODETECT_EC2": "NO"}
        settings |= dict.fromkeys(("CPL_AWS_EC2_API_ROOT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"), metadata.url)
        settings |= {"AWS_ACCESS_KEY_ID": "me", "AWS_SECRET_ACCESS_KEY": "HUSH"} if user == "keys" else {}
        settings |= {"AWS_PROFILE": "empty"} if user == "empty profile" else {}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        first, second = (command("survey", "s3://bucket/a.tif", "-o", "out.gpkg", *NANO) for _ in range(2))
    assert not metadata.requests
    assert_no_secret(first, second)
    if user == "empty profile":
        assert first.returncode == 1
        return
    assert len(gpd.read_file("out.gpkg")) == 12
    assert ("Running" in first.stderr, "Running" in second.stderr) == (True, False)
    assert {"Authorization" in headers for _, _, headers in server.requests} == {user == "keys"}
