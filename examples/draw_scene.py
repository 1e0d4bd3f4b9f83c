"""Draws a synthetic scene of forest and bare scars, to try geoslide on: draw_scene.py OUT.tif

It is not real imagery. Never train a model for use on it, or quote accuracy from it.
"""

import sys

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from shapely import affinity

CRS = "EPSG:32648"
TRANSFORM = Affine(1.5, 0, 400_000, 0, -1.5, 3_600_000)
SPACING = 160  # pixels between scars


def draw(width: int, height: int, seed: int = 0) -> tuple[np.ndarray, list[shapely.Polygon]]:
    """RGB [H, W, 3], and the scars' outlines in pixels."""
    rng = np.random.default_rng(seed)

    def noise(across: float, down: float) -> np.ndarray:
        coarse = rng.standard_normal((int(height / down) + 2, int(width / across) + 2), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]

    forest = np.array([44, 66, 46]) * (1 + 0.22 * noise(2.5, 2.5) + 0.08 * noise(12, 12) + 0.1 * noise(120, 120))
    soil = np.array([172, 158, 138]) * (1 + 0.05 * noise(1.5, 1.5) + 0.08 * noise(3, 14) + 0.06 * noise(15, 15))
    mask = np.zeros((height, width), np.uint8)
    scars = []
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    for y in range(SPACING // 2, height - SPACING // 3, SPACING):
        for x in range(SPACING // 2, width - SPACING // 3, SPACING):
            radius = 1 + sum(0.22 / k * np.sin(k * angles + rng.uniform(0, 7)) for k in range(2, 9))
            scar = shapely.Polygon(
                np.column_stack((np.cos(angles) * rng.uniform(10, 18), np.sin(angles) * rng.uniform(22, 40)))
                * radius[:, None]
            )
            scars.append(
                affinity.translate(
                    affinity.rotate(scar, rng.uniform(-40, 40)), *rng.uniform(-25, 25, 2) + np.array([x, y])
                )
            )
            cv2.fillPoly(mask, [np.array(scars[-1].exterior.coords, np.int32)], 255)
    share = cv2.GaussianBlur(mask, (0, 0), 0.9)[..., None] / 255
    return (forest * (1 - share) + soil * share).clip(4, 245).astype(np.uint8), scars


if __name__ == "__main__":
    rgb, _ = draw(2400, 1600)
    profile = {"width": 2400, "height": 1600, "count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM}
    with rasterio.open(sys.argv[1], "w", driver="GTiff", tiled=True, compress="deflate", **profile) as scene:
        scene.write(rgb.transpose(2, 0, 1))
        scene.update_tags(TIFFTAG_IMAGEDESCRIPTION="Synthetic: drawn by a script, not real imagery")
