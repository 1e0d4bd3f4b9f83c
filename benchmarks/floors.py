"""The least time that a job could take: that of its decoding, and of its network."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import rasterio

import geoslide
from geoslide.common.process import core_count
from geoslide.models.model import OUTLINE_STRIDE, load_model
from geoslide.models.session import Candidates, Session


def decoding(path):
    """Each pixel once, on every core."""

    def rows(tops):
        with rasterio.open(path) as scene:
            for top in tops:
                scene.read(window=((top, min(top + 1024, scene.height)), (0, scene.width)))

    with rasterio.Env(GDAL_CACHEMAX=2**26), rasterio.open(path) as scene, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        list(pool.map(rows, np.array_split(range(0, scene.height, 1024), core_count())))
    return time.perf_counter() - start


def network(path, **options):
    """The network alone, on the tiles that the job gives it, as many at once as the job runs."""
    tiles = []

    def noted(self, batch, threshold):
        tiles.extend(batch)
        logits = np.full(np.floor_divide(batch[0].shape[:2], OUTLINE_STRIDE), -8, np.float32)
        return [Candidates(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), logits)] * len(batch)

    with mock.patch.object(Session, "run", noted):
        geoslide.detect(path, **options)
    session = Session(load_model(options["model"]))
    with ThreadPoolExecutor(session.callers) as pool:
        session.run([np.zeros((64, 64, 3), np.uint8)], 1)
        start = time.perf_counter()
        list(pool.map(lambda tile: session.run([tile], 1), tiles))
    return time.perf_counter() - start
