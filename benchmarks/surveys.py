"""Many small scenes against one large one, and planning and merging at the scale of a region."""

import sys
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from timing import command, heading, row, whole

ACROSS = 100
SIDE = 1000
STEP = 900  # 10,000 scenes that overlap by a tenth


def fill(folder, output):
    """Writes the scenes, and a record as if a perfect detector had examined them all."""
    from parts import made_findings, scattered

    from geoslide.common.options import Options
    from geoslide.engine.jobs import Job
    from geoslide.engine.record import recording
    from geoslide.geometry.tiling import Window
    from geoslide.models.model import load_model
    from geoslide.rasters import open_scene

    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    model = load_model("default")
    options = Options()
    corners = [(x * STEP, y * STEP) for y in range(ACROSS) for x in range(ACROSS)]
    windows = [Window(x, y, x + SIDE, y + SIDE) for x, y in corners]
    count = 0
    with recording(output, keep=True) as record:
        for (x, y), finding in zip(corners, made_findings(scattered(780_000, ACROSS * STEP, rng), windows, rng)):
            profile = {"width": SIDE, "height": SIDE, "count": 3, "dtype": "uint8", "tiled": True, "sparse_ok": True}
            rasterio.open(
                path := folder / f"{x}-{y}.tif",
                "w",
                crs="EPSG:32648",
                transform=Affine(2, 0, 4e5 + 2 * x, 0, -2, 36e5 - 2 * y),
                **profile,
            ).close()
            found = finding.detections.boxes - (x, y, x, y)
            (local,) = made_findings(found, [Window(0, 0, SIDE, SIDE)], rng)
            job = Job.plan(open_scene(path, options, model.card.scale), model, options)
            record.add(job.key, job.entry.scene, [local])
            count += len(local.detections)
    print(count)


def run(scenes):
    heading("Surveys", "", "Seconds", "Mpx/s", "Peak GB")
    output = scenes.work / "region.gpkg"

    def survey(*arguments):
        for path in scenes.work.glob("region.gpkg*"):
            path.unlink()
        return command("survey", *arguments, "-o", output, "--resolution", "native", "--model", "yolox-pro-s")[:2]

    for name, pixels, arguments in (
        ("One scene of 16,384 px", 16384**2, [scenes.mirrored(16384)]),
        ("1,000 abutting scenes of 512 px", 1000 * 512**2, [scenes.sheets(1000, 512)]),
        ("The same, --workers 2", 1000 * 512**2, [scenes.sheets(1000, 512), "--workers", 2]),
    ):
        seconds, memory = survey(*arguments)
        row(name, seconds, pixels / 1e6 / seconds, memory)
    for path in scenes.work.glob("region.gpkg*"):
        path.unlink()
    count = int(whole(sys.executable, __file__, scenes.work / "many", output)[2])
    seconds, memory, printed = command("survey", scenes.work / "many", "-o", output)
    row(
        f"Planning, merging and writing 10,000 scenes: {count:,} detections to {printed.split(' landslides')[0]}",
        seconds,
        "",
        memory,
    )


if __name__ == "__main__":
    fill(*map(Path, sys.argv[1:]))
