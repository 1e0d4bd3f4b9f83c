"""Prints the tables of docs/performance.md. It takes about twenty minutes on two cores."""

import argparse
from pathlib import Path

from scenes import Scenes

SECTIONS = ["against_peers", "breadth", "parts", "surveys"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
parser.add_argument("work", type=Path, help="a folder for the made scenes, about 3 GB")
parser.add_argument("--peers", help="the python of an environment with sahi, supervision, ultralytics and openvino")
parser.add_argument("--only", choices=SECTIONS, nargs="+", default=SECTIONS)
arguments = parser.parse_args()
arguments.work.mkdir(exist_ok=True)
scenes = Scenes(arguments.shared.resolve(), arguments.work.resolve())
# A child's peak memory starts from its parent's, so the sections that time commands come first, and load little.
for section in sorted(arguments.only, key=["against_peers", "surveys", "breadth", "parts"].index):
    __import__(section).run(scenes, *[arguments.peers] * (section == "against_peers"))
