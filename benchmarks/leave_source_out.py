"""Judges recipes on sources that they never saw. Needs a GPU at full length: each source takes up to five runs.

The teachers of `distil` are trained without the source too, since the shipped models have seen every source.
"""

import argparse
from pathlib import Path

from timing import heading, row

import geoslide
from geoslide.training.recipes import DINO

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--arch", default="yolox-pro-tiny")
    parser.add_argument("--teachers", nargs="+", default=["yolox-pro-s", "lp-yolo"])
    parser.add_argument("--minutes", type=float, default=6)
    parser.add_argument(
        "--sources", nargs="+", default=["jiuzhaigou", "hr-gldd", "sichuan", "cas-hokkaido,hokkaido-3m"]
    )
    arguments = parser.parse_args()
    datasets = [arguments.data / "landslides" / name for name in ("train.json", "more.json", "negatives.json")]

    def trained(left_out, arch, recipe, teacher=None):
        path = arguments.work / f"{left_out.replace(',', '+')}-{arch}-{recipe}.onnx"
        if not path.exists():
            geoslide.train(
                datasets,
                path,
                arch=arch,
                recipe=recipe,
                teacher=teacher,
                hold_out=left_out.split(","),
                minutes=arguments.minutes,
            )
        return path

    heading("AP50 on the source left out", "Source", "default", "robust", "distil")
    for left_out in arguments.sources:
        teachers = ",".join([DINO, *(str(trained(left_out, arch, "robust")) for arch in arguments.teachers)])
        models = [
            trained(left_out, arguments.arch, *recipe) for recipe in (["default"], ["robust"], ["distil", teachers])
        ]
        scores = [geoslide.evaluate(datasets[0], model=model)["by_source"] for model in models]
        for source in left_out.split(","):
            row(source, *(each[source]["AP50"] for each in scores))
