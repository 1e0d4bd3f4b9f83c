"""The benchmarks' scenes, made once in a work folder by mirroring a real scene."""

import subprocess
import sys

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine


class Scenes:
    def __init__(self, shared, work):
        self.shared = shared
        self.work = work

    def mirrored(self, side, codec="jpeg", source="atsuma"):
        """At 1 m. Atsuma is crowded with landslides, Namie has none, and Jiuzhaigou is three quarters empty."""
        path = self.work / f"{source}-{side}-{codec}.tif"
        if not path.exists():
            subprocess.run(
                [
                    sys.executable,
                    self.shared / "tools/big_scene.py",
                    self.shared / f"data/scenes/{source}.tif",
                    path,
                    str(side),
                    codec,
                ],
                check=True,
            )
        return path

    def mibei(self):
        """The size and pixel of the YOLOX-Pro paper's Mibei scene."""
        with rasterio.open(path := self.mirrored(5850), "r+") as scene:
            scene.transform = Affine(0.6, 0, 400_000, 0, -0.6, 3_600_000)
        return path

    def saved_as(self, kind, side):
        source = self.mirrored(side)
        path = self.work / f"{kind}-{side}.{ {'jp2': 'jp2', 'vrt': 'vrt'}.get(kind, 'tif') }"
        if path.exists():
            return path
        if kind == "uint16":
            with (
                rasterio.open(source) as scene,
                rasterio.open(
                    path, "w", **scene.meta | {"dtype": "uint16"}, tiled=True, compress="deflate", zlevel=1
                ) as deep,
            ):
                for _, window in scene.block_windows():
                    deep.write(scene.read(window=window).astype(np.uint16) * 16, window=window)
        else:
            options = {
                "striped": {"driver": "GTiff", "compress": "deflate", "zlevel": 1},
                "jp2": {"driver": "JP2OpenJPEG", "quality": 10},
                "vrt": {"driver": "VRT"},
            }
            rasterio.shutil.copy(source, path, **options[kind])
        return path

    def sheets(self, count, side, across=32):
        """Abutting sheets of the crowded scene."""
        folder = self.work / f"sheets-{count}-{side}"
        if not folder.exists():
            folder.mkdir()
            with rasterio.open(self.mirrored(across * side)) as scene:
                for number in range(count):
                    window = rasterio.windows.Window(number % across * side, number // across * side, side, side)
                    profile = scene.profile | {
                        "width": side,
                        "height": side,
                        "transform": scene.window_transform(window),
                        "jpeg_quality": 90,
                    }
                    with rasterio.open(folder / f"{number}.tif", "w", **profile) as sheet:
                        sheet.write(scene.read(window=window))
        return folder
