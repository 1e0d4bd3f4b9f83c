"""What a GPU could be given: `detect` with a network that costs nothing. It replays the real network's answers.

As a script, it is one such run for py-spy to watch: feed.py SCENE crowded|empty TIMES
"""

import pickle
import statistics
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
from floors import decoding
from timing import heading, row, timed

import geoslide
from geoslide.models.session import Candidates, Session

SAMPLES_A_SECOND = 500
SPIED_RUNS = 5


def detect(path):
    output = path.with_name("fed.gpkg")
    output.unlink(missing_ok=True)
    return geoslide.detect(path, output, resolution="native", model="yolox-pro-s", device="cpu")


def name_of(tile):
    return tile.shape, zlib.crc32(tile[len(tile) // 2])


def real_answers(path):
    """The network's, for each tile of a scene. They are kept beside it."""
    kept = path.with_suffix(".answers")
    if not kept.exists():
        real = Session.run
        answers = {}

        def noted(self, tiles, threshold):
            return answers.setdefault(name_of(tiles[0]), real(self, tiles, threshold))

        with mock.patch.object(Session, "run", noted):
            detect(path)
        kept.write_bytes(pickle.dumps(answers))
    return pickle.loads(kept.read_bytes())


def free_network(path, ground):
    answers = real_answers(path)
    if ground == "empty":
        for name, (found,) in answers.items():
            none = (column[:0] for column in found[:3])
            answers[name] = [Candidates(*none, np.full_like(found.outline, -8))]
    return mock.patch.object(Session, "run", lambda self, tiles, threshold: answers[name_of(tiles[0])])


def seconds_under_the_lock(path, ground):
    """Of one run. py-spy counts the samples in which a thread holds Python's lock; start-up is taken off."""

    def spied(times):
        with tempfile.TemporaryDirectory() as folder:
            stacks = Path(folder, "stacks")
            flags = ["--gil", "--nonblocking", "--rate", SAMPLES_A_SECOND, "--format", "raw", "--output", stacks]
            spy = Path(sys.executable).with_name("py-spy")
            words = [spy, "record", *flags, "--", sys.executable, __file__, path, ground, times]
            subprocess.run(list(map(str, words)), capture_output=True)  # it may fail to reap a child that has ended
            lines = [line for line in stacks.read_text().splitlines() if "importlib" not in line]
        return sum(int(line.split()[-1]) for line in lines) / SAMPLES_A_SECOND

    return (spied(1 + SPIED_RUNS) - spied(1)) / SPIED_RUNS


def run(scenes, side=11200):
    megapixels = side**2 / 1e6
    heading(
        f"The feed: {side} px square", "", "Decoding alone, Mpx/s", "Feed, Mpx/s", "Share", "Under the lock, ms/Mpx"
    )
    for codec in ("jpeg", "deflate"):
        path = scenes.mirrored(side, codec)
        for ground in ("empty", "crowded"):
            with free_network(path, ground):
                density = len(detect(path)) / megapixels
                pairs = [(decoding(path), timed(detect, path)) for _ in range(5)]
            alone, fed = map(statistics.median, zip(*pairs))
            locked = 1000 * seconds_under_the_lock(path, ground) / megapixels
            name = f"{codec}, {density:.0f} landslides a megapixel"
            row(name, megapixels / alone, megapixels / fed, f"{alone / fed:.0%}", locked)


if __name__ == "__main__":
    scene = Path(sys.argv[1])
    with free_network(scene, sys.argv[2]):
        for _ in range(int(sys.argv[3])):
            detect(scene)
