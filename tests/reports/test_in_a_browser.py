import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from made import marked, save

import geoslide

pytestmark = [pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"), pytest.mark.slow]

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--virtual-time-budget=3000",
)
LISTEN = """<script>
const refused = [];
addEventListener("securitypolicyviolation", (event) => refused.push(event.blockedURI));
addEventListener("error", (event) => refused.push(event.message));
</script>"""
CLICK = """<script>onload = () => {
  const shape = landslides[0];
  const latlng = L.latLng((shape.south + shape.north) / 2, (shape.west + shape.east) / 2);
  map.setView(latlng, firstZoom + 1.5, {animate: false});
  map.fire("click", {latlng, containerPoint: map.latLngToContainerPoint(latlng)});
  setTimeout(() => document.title = JSON.stringify({
    refused,
    requests: performance.getEntriesByType("resource").length,
    images: [...document.images].map((image) => image.naturalWidth),
    popup: document.querySelector(".leaflet-popup").textContent,
    scale: document.querySelector(".leaflet-control-scale").textContent,
  }), 500);
}</script>"""


def test_the_page_asks_for_nothing_and_a_click_shows_measures(stand_in, tmp_path):
    geoslide.survey(save("a.tif", marked(400, 300, (100, 100, 200, 140))), report="report.html")
    Path("probe.html").write_text(Path("report.html").read_text().replace("<head>", "<head>" + LISTEN) + CLICK)
    flags = [*FLAGS, f"--user-data-dir={tmp_path / 'profile'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    arguments = ["chromium", *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(arguments, capture_output=True, text=True, timeout=90).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", shown)[1])
    assert (seen["refused"], seen["requests"]) == ([], 0)
    assert len(seen["images"]) == 2  # the imagery and one chip
    assert all(seen["images"])
    assert re.search(r"Area, m²(8,9|9,0)\d\d", seen["popup"])
    assert seen["scale"].endswith(" m")
