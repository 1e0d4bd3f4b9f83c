import geoslide  # noqa: F401 (first, as it turns telemetry off before any test imports a library)

# isort: split
import cv2
import numpy as np
import pytest
from hypothesis import settings
from made import drawn, save

from geoslide.engine.landslides import HIGHEST_EDGE
from geoslide.models.session import Candidates, Session

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rgb():
    return drawn(640, 480)[0].copy()


@pytest.fixture
def scars():
    return drawn(640, 480)[1]


@pytest.fixture
def scene(tmp_path, rgb):
    return save(tmp_path / "scene.tif", rgb, tiled=True)


@pytest.fixture
def stand_in(monkeypatch):
    """Puts a perfect detector of red patches in the network's place; the redder, the surer. Lists the tiles it saw."""
    seen = []

    def run(self, tiles, threshold):
        results = []
        for tile in tiles:
            seen.append(tile.shape)
            red = (tile[..., 0] - tile[..., 1].astype(int) > 100).astype(np.uint8)
            count, labels, stats, _ = cv2.connectedComponentsWithStats(red)
            boxes = np.hstack((stats[1:, :2], stats[1:, :2] + stats[1:, 2:4])).astype(np.float32)
            scores = np.array([tile[..., 0][labels == k].max() / 256 for k in range(1, count)], np.float32)
            share = cv2.resize(red.astype(np.float32), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
            results.append(Candidates(boxes, scores, np.zeros(count - 1, int), 16 * share - 8 + HIGHEST_EDGE))
        return results

    monkeypatch.setattr(Session, "run", run)
    return seen
