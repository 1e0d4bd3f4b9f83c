"""Each feature through the command and the library, on a small input and on one of ten times the size."""

import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import inputs
from timing import command, flags_of, heading, row, warm, whole

SIDES = (2500, 7900)
NANO = {"model": "yolox-pro-nano", "resolution": "native"}
COLUMNS = ("Small: command, s", "library, s", "Tenfold: command, s", "library, s", "GB")
DETECTING = {  # from a scene, to what is detected on and with which options
    "8-bit JPEG, no option": lambda scene: (scene, {}),
    "16-bit GeoTIFF": lambda scene: (inputs.deep(scene), {}),
    "The same as band files with SCL": lambda scene: (inputs.product(scene), {}),
    "The same, a fifth under cloud": lambda scene: (inputs.cloudy(scene), {}),
    "`--mask`, a raster": lambda scene: (scene, {"mask": inputs.cloud_raster(scene)}),
    "`--mask`, polygons": lambda scene: (scene, {"mask": inputs.cloud_shapes(scene)}),
    "`--before`": lambda scene: (scene, {"before": inputs.earlier(scene)}),
    "`--dem`": lambda scene: (scene, {"dem": inputs.hills(scene)}),
    "`--probability`": lambda scene: (scene, {"probability": scene.with_name("probability.tif")}),
    "`--preview`": lambda scene: (scene, {"preview": scene.with_name("preview.png")}),
    "`--report`": lambda scene: (scene, {"report": scene.with_name("report.html")}),
}


def both_ways(call, source, output, **options):
    """Seconds as a command and as a warm call, and the command's peak GB."""
    seconds, memory, _ = command(call, source, "-o", output, "--overwrite", *flags_of(options))
    return seconds, warm(call, source, runs=1, output=output, overwrite=True, **options)[0], memory


def sizes_row(name, small, large):
    row(name, *small[:2], *large)


def loading(dataset):
    seconds, memory, _ = command("info", dataset)
    return seconds, float(whole(sys.executable, __file__, dataset)[2].split()[-1]), memory


def through_qgis(scene, home):
    """Seconds of the plugin's algorithm in qgis_process, less those of QGIS's own start; and of the same command."""
    program = shutil.which("qgis_process.bin") or shutil.which("qgis_process")
    output = home / "out.gpkg"
    settings = {"HOME": str(home), "XDG_DATA_HOME": str(home / "data"), "QT_QPA_PLATFORM": "offscreen"}
    with mock.patch.dict(os.environ, settings | {"PATH": os.defpath}):
        (home / "data/QGIS/QGIS3/profiles/default").mkdir(parents=True, exist_ok=True)
        command("plugin", "--install")
        whole("sh", "-c", f"{program} plugins enable geoslide_qgis || true")  # it may be enabled already
        arguments = ("detect", scene, "-o", output, "--overwrite", "--model", NANO["model"], "--geometry", "outline")
        command(*arguments)
        plain = command(*arguments)[0]
        output.unlink()
        start = whole(program, "plugins")[0]
        parameters = (f"INPUT={scene}", f"MODEL={NANO['model']}", f"OUTPUT={output}")
        return whole(program, "run", "geoslide:detect", "--", *parameters)[0] - start, plain


def run(scenes):
    work = scenes.work
    small, large = map(scenes.mirrored, SIDES)
    command("detect", small, "-o", work / "out.gpkg", "--overwrite", *flags_of(NANO))  # derives the INT8 graph
    heading("Features", "", *COLUMNS)
    for name, arguments in DETECTING.items():
        jobs = map(arguments, (small, large))
        sizes_row(name, *(both_ways("detect", source, work / "out.gpkg", **NANO, **own) for source, own in jobs))
    inventories = [inputs.inventory(work, count) for count in (10_000, 100_000)]
    reports = [both_ways("report", slides, work / "report.html", exposed=roads) for slides, roads in inventories]
    sizes_row("`report` of 10,000 landslides, with roads", *reports)
    chips = [inputs.labelled_chips(work, count) for count in (200, 2000)]
    for name, datasets in zip(("COCO", "masks"), zip(*chips)):
        sizes_row(f"Loading 200 chips' labels: {name}", *map(loading, datasets))
    if shutil.which("qgis_process"):
        heading("The plugin", "", "In QGIS, s", "The command, s")
        for side, scene in zip(SIDES, (small, large)):
            row(f"{side} px", *through_qgis(scene, work / "qgis"))


if __name__ == "__main__":
    from timing import timed

    from geoslide.common.options import ReadOptions
    from geoslide.datasets import load_examples
    from geoslide.geometry.scale import Scale

    print(timed(load_examples, [Path(sys.argv[1])], ReadOptions(), Scale()))
