"""Prints the tables of docs/performance.md. It takes about forty minutes on two cores."""

import argparse
from pathlib import Path

import against_peers
import breadth
import features
import feed
import labels
import parts
import surveys
from scenes import Scenes

SECTIONS = {
    "peers": lambda: against_peers.run(scenes, arguments.peers, arguments.side),
    "breadth": lambda: breadth.run(scenes),
    "feed": lambda: feed.run(scenes),
    "parts": lambda: parts.run(scenes),
    "features": lambda: features.run(scenes),
    "labels": lambda: labels.run(scenes),
    "surveys": lambda: surveys.run(scenes),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
parser.add_argument("work", type=Path, help="a folder for the made scenes, about 3 GB")
parser.add_argument("--peers", help="the python of an environment with sahi, supervision, ultralytics and openvino")
parser.add_argument("--side", type=int, default=3540, help="of the scene beside the peers")
parser.add_argument("--only", choices=SECTIONS, nargs="+", default=SECTIONS)
arguments = parser.parse_args()
arguments.work.mkdir(exist_ok=True)
scenes = Scenes(arguments.shared.resolve(), arguments.work.resolve())
for section in arguments.only:
    SECTIONS[section]()
