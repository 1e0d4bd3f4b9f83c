"""Made rasters, and ways to compare what is found on them."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from click.testing import CliRunner
from draw_scene import CRS, TRANSFORM, draw

from geoslide.cli import cli
from geoslide.common.options import ReadOptions
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy, sweep
from geoslide.geometry.scale import Scale
from geoslide.geometry.shapes import rings
from geoslide.rasters import Reader, open_scene


@cache
def drawn(width, height, seed=7):
    """The models are sure of each scar of this seed at 640 x 480, so that no CPU's rounding loses one."""
    return draw(width, height, seed)


def save(path, pixels, transform=TRANSFORM, crs=CRS, names=None, tags=None, mask=None, **profile):
    height, width, count = pixels.shape
    profile = {"driver": "GTiff", "width": width, "height": height, "count": count, "dtype": pixels.dtype} | profile
    with rasterio.open(path, "w", crs=crs, transform=transform, **profile) as raster:
        if tags:
            raster.colorinterp = [rasterio.enums.ColorInterp[tag] for tag in tags]
        raster.write(pixels.transpose(2, 0, 1))
        if names:
            raster.descriptions = names
        if mask is not None:
            raster.write_mask(mask)
    return path


def sheet(name, x, pixels, shift=0):
    """A scene that starts `x` pixels to the east, and is out of register by `shift` metres."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return save(name, pixels, Affine.translation(shift, 0) @ TRANSFORM @ Affine.translation(x, 0))


def coverage(path="region.gpkg"):
    return gpd.read_file(path, layer="coverage").set_index("scene")


def on_map(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=geodesy.placed(np.array(shapes, object), TRANSFORM), crs=CRS)


def marked(width, height, *boxes):
    """Grey, with red rectangles for the stand-in network to find."""
    pixels = np.full((height, width, 3), 90, np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 240, 20, 20
    return pixels


def clouded(values, share, size, level=8000, seed=0):
    """Reflectance times 10,000 with soft white cloud over about `share` of it, and each pixel's cover from 0 to 1."""
    rng = np.random.default_rng(seed)
    height, width = values.shape[:2]

    def noise(cell):
        coarse = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    density = noise(size) + 0.2 * noise(size // 4)
    cover = (0.5 + 5 * (density - np.quantile(density, 1 - share))).clip(0, 1)
    cloud = level * (1 + 0.08 * noise(size // 4))
    return values * (1 - cover[..., None]) + (cloud * cover)[..., None], cover


def in_pixels(frame):
    return sorted(shapely.bounds(geodesy.placed(frame.to_crs(CRS).geometry.to_numpy(), ~TRANSFORM)).round(1).tolist())


def assert_finds(frame, scars, iou=0.5):
    """Each scar once, and nothing else."""
    found = np.reshape(in_pixels(frame), (-1, 4))
    truth = shapely.bounds(scars)
    a, b = sweep.touching(truth, found)
    assert sorted(a[box.iou(truth[a], found[b]) >= iou]) == list(range(len(scars)))
    assert len(found) == len(scars)


def straight_cuts(frame, ground=None, length=24):
    """Stretches of outline that run along a row or a column for `length` working pixels, away from the data's edge."""
    lines, _ = rings(frame.geometry.simplify(0.02 * frame.attrs["resolution_m"]).to_numpy())
    ends = np.concatenate([np.stack((line[:-1], line[1:]), 1) for line in lines])
    shorter, longer = np.sort(np.abs(ends[:, 1] - ends[:, 0]) / frame.attrs["resolution_m"]).T
    cuts = shapely.linestrings(ends[(longer > length) & (shorter < 0.05)])
    return cuts if ground is None else cuts[~shapely.dwithin(cuts, ground.boundary, 6 * frame.attrs["resolution_m"])]


def assert_sound(frame, ground=None):
    """Every feature has an outline, and there is no overlap, sliver or straight cut."""
    assert frame["area_m2"].min(skipna=False) >= 11.9 * frame.attrs["resolution_m"] ** 2
    assert frame.is_valid.all()
    assert frame.union_all().area == pytest.approx(frame.area.sum(), rel=1e-4)
    assert not len(straight_cuts(frame, ground))


def read_whole(path, **how):
    scene = open_scene(path, ReadOptions(**how), Scale())
    with Reader(scene) as reader:
        return reader.read(scene.grid.window)


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def command(*arguments):
    """As `run`, in a process of its own."""
    return subprocess.run([sys.executable, "-m", "geoslide", *map(str, arguments)], capture_output=True, text=True)


def assert_refused(result, *words, status=1):
    line = result.stderr.strip().splitlines()[-1]
    assert result.exit_code == status
    assert line.startswith("Error: ")
    assert all(word in line for word in words), line
