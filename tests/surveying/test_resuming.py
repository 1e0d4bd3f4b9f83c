"""Real processes, killed for real."""

import random
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import pytest
from made import assert_refused, drawn, run, save
from real import cut_into_sheets

import geoslide
from geoslide.engine import workers
from geoslide.engine.cluster import RayWorker
from geoslide.engine.examiner import Block
from geoslide.engine.record import recording

pytestmark = pytest.mark.slow
OPTIONS = {"model": "yolox-pro-nano", "geometry": "outline"}
COMMAND = [
    sys.executable,
    "-m",
    "geoslide",
    "survey",
    "in",
    "-o",
    "region.geojson",
    "--model",
    "yolox-pro-nano",
    "--geometry",
    "outline",
]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("region")
    cut_into_sheets(save(folder / "whole.tif", drawn(3200, 3200)[0]), folder / "in", 8, 100, "EPSG:32648")
    geoslide.survey(folder / "in", folder / "region.geojson", **OPTIONS)
    return folder


@pytest.fixture
def expected(uninterrupted):
    Path("in").symlink_to(uninterrupted / "in")
    return (uninterrupted / "region.geojson").read_bytes()


def tiles_recorded():
    with closing(sqlite3.connect("region.geojson.progress")) as record:
        return record.execute("SELECT count(*) FROM tiles").fetchone()[0]


def test_killed_at_random_moments(expected):
    rng = random.Random(0)
    interruptions = 0
    for attempt in range(12):
        with subprocess.Popen(COMMAND, stderr=subprocess.PIPE) as process:
            process.stderr.readline()  # the work has begun
            time.sleep(rng.uniform(0, 0.6))
            process.kill()
        interruptions += 0 < tiles_recorded() < 64 and process.returncode < 0
        if attempt % 4 == 3:
            assert subprocess.run(COMMAND, capture_output=True).returncode == 0
            assert Path("region.geojson").read_bytes() == expected
            assert not list(Path().glob(".*"))
            for path in Path().glob("region.*"):
                path.unlink()
    assert interruptions >= 3


def test_a_full_disk_loses_nothing(expected):
    full = subprocess.run(
        COMMAND,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2),
    )
    assert full.returncode == 1
    assert "disk space" in full.stderr
    assert "Traceback" not in full.stderr
    assert tiles_recorded() > 0
    geoslide.survey("in", "region.geojson", **OPTIONS)
    assert Path("region.geojson").read_bytes() == expected


def test_a_second_run_on_one_output_is_refused(expected):
    with recording(Path("region.geojson")):
        second = subprocess.run(COMMAND, capture_output=True, text=True)
    assert second.returncode == 1
    assert "Another geoslide" in second.stderr


def test_a_record_from_a_later_version_is_left_alone(expected):
    with closing(sqlite3.connect("region.geojson.progress")) as record:
        record.execute("PRAGMA user_version = 99")
    assert_refused(run(*COMMAND[3:]), "newer geoslide")
    assert Path("region.geojson.progress").exists()


def test_local_workers_give_the_same_inventory_though_one_is_killed(expected, monkeypatch, caplog):
    send = workers.ProcessWorker.run
    blocks = []

    def run_then_kill(self, block):
        future = send(self, block)
        if len(blocks) == 5:
            next(iter(self.pool._processes.values())).kill()
        blocks.append(block)
        return future

    monkeypatch.setattr(workers.ProcessWorker, "run", run_then_kill)
    geoslide.survey("in", "region.geojson", workers=2, **OPTIONS)
    assert Path("region.geojson").read_bytes() == expected
    assert "A worker was lost" in caplog.text


def test_local_ray(expected):
    subprocess.run([*COMMAND, "--ray", "local"], check=True, timeout=300)
    assert Path("region.geojson").read_bytes() == expected


@pytest.mark.parametrize("victim", ["worker", "node"])
def test_a_two_node_cluster_survives_a_loss(expected, victim):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("two_nodes.py"), victim], capture_output=True, text=True, timeout=300
    )
    assert "A worker was lost" in done.stderr, done.stderr
    assert Path("region.geojson").read_bytes() == expected


def test_a_ray_actor_that_is_killed_for_memory_is_replaced():
    import ray

    future = Future()
    future.set_exception(ray.exceptions.OutOfMemoryError("killed"))
    done = Future()
    done.set_result([])
    actor = RayWorker(None, None, 1, 0)
    actor.start = lambda: ready
    actor.run = lambda block, outcomes=[done, future]: outcomes.pop()
    ready = Future()
    ready.set_result("the CPU")
    block = Block("job", None, [None])
    assert list(workers.WorkerPool([actor]).examine([block])) == [(block, [])]


def test_a_script_with_no_main_guard_runs_once(scene):
    Path("script.py").write_text("import geoslide\nprint(len(geoslide.survey('scene.tif', workers=2)))\n")
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["12"]
