"""Checks and times geoslide on a GPU, in under ten minutes: gpu.py SHARED WORK [--peers PEERS/bin/python]

It needs the extras `gpu` and `train`. With --device cpu --side 2000 it tries itself out on any machine.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import rasterio
from against_peers import GPU_SETTINGS, peer
from scenes import Scenes
from timing import command, flags_of, heading, row, warm

import geoslide
from geoslide.common.options import Options
from geoslide.models.model import SHIPPED, load_model
from geoslide.models.session import Session

AGREES = 0.95  # IoU of the landslide ground that the device and the CPU see
GOALS = {"yolox-pro-s": 7, SHIPPED[0]: 5}  # times the fastest peer
MOST_GB = 4
SHEETS = 64


def agreement(scene, device):
    """A CPU that stands in for a GPU takes fp16 too."""
    heading("Agreement with the CPU in fp32, on a full-size tile", "", "Runs on", "Ground, IoU", "Top score", "")
    for model in map(load_model, SHIPPED):
        side = Options().in_step_with(model.card.window).tile_size[0]
        with rasterio.open(scene) as raster:
            tile = raster.read(window=((0, side), (0, side)), boundless=True).transpose(1, 2, 0)
        session = Session(model, device, "fp16")
        (seen,) = session.run([tile], 0.2)
        (expected,) = Session(model, "cpu", "fp32").run([tile], 0.2)
        grounds = np.stack((seen.outline, expected.outline)) > 0
        iou = grounds.all(0).sum() / grounds.any(0).sum()
        scores = f"{seen.scores.max(initial=0):.3f} against {expected.scores.max():.3f}"
        row(model.name, session.description, iou, scores, verdict(iou >= AGREES))


def speed(scene, device, peers):
    with rasterio.open(scene) as raster:
        megapixels = raster.width * raster.height / 1e6
    heading(scene.name, "", "Warm Mpx/s", "Whole run, s", "Host GB", "Times the fastest peer")
    rates = []
    for name, *flags in GPU_SETTINGS if peers else ():
        figures = peer(peers, SHARED, scene, name, *flags)
        row(" ".join(map(str, (name, *flags))), *figures, "")
        rates.append(figures[0])
    output = scene.with_name("out.gpkg")
    for model, goal in GOALS.items():
        options = {"model": model, "resolution": "native", "device": device}
        rate = megapixels / warm("detect", scene, runs=1, output=output, overwrite=True, **options)[0]
        seconds, memory, _ = command("detect", scene, "-o", output, "--overwrite", *flags_of(options))
        lead = f"{rate / max(rates):.1f}, {verdict(rate >= goal * max(rates))}" if rates else "no peers given"
        row(model, rate, seconds, f"{memory:.2f}, {verdict(memory < MOST_GB)}", lead)


def training(work, device, minutes):
    heading(f"Fine-tuning yolox-pro-s for {minutes:g} minutes", "", "AP50 on its own scene")
    scene = SHARED / "data/scenes/atsuma.tif"
    tuned = work / "tuned.onnx"
    options = {"from": "yolox-pro-s", "minutes": minutes, "device": device}
    seconds, memory, _ = command("train", scene, "-o", tuned, "--overwrite", *flags_of(options))
    for name, model in (("Before", "yolox-pro-s"), (f"After ({seconds:.0f} s, {memory:.1f} GB)", tuned)):
        printed = command("evaluate", scene, "--json", "--quiet", "--model", model, "--device", device)[2]
        row(name, json.loads(printed[printed.index("{") :])["AP50"])


def survey(scenes, device, side):
    heading(f"A survey of {SHEETS} sheets of {side} px", "", "Seconds", "Host GB", "Landslides")
    sheets = scenes.sheets(SHEETS, side, across=8)
    folder = scenes.work / "survey"
    for workers in (1, 2):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        options = {"model": "yolox-pro-s", "resolution": "native", "device": device}
        figures = command("survey", sheets, "-o", folder / "a.gpkg", "--workers", workers, *flags_of(options))[:2]
        row(f"--workers {workers}", *figures, len(geoslide.survey(sheets, folder / "a.gpkg", **options)))


def verdict(met):
    return "met" if met else "MISSED"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
parser.add_argument("work", type=Path, help="a folder for the made scenes, about 2 GB")
parser.add_argument("--peers", help="the python of an environment with sahi, supervision and ultralytics")
parser.add_argument("--device", default="cuda")
parser.add_argument("--side", type=int, default=21360, help="of the large scenes")
parser.add_argument("--minutes", type=float, default=1, help="of training")
arguments = parser.parse_args()
arguments.work.mkdir(exist_ok=True)
SHARED = arguments.shared.resolve()
scenes = Scenes(SHARED, arguments.work.resolve())
try:
    agreement(scenes.mirrored(arguments.side), arguments.device)
except geoslide.GeoslideError as error:
    raise SystemExit(error) from None
for codec in ("jpeg", "deflate"):
    speed(scenes.mirrored(arguments.side, codec), arguments.device, arguments.peers)
training(scenes.work, arguments.device, arguments.minutes)
survey(scenes, arguments.device, arguments.side // 16)
