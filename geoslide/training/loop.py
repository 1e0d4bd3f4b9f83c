"""The schedule: stages, learning rate, snapshots, and the checkpoint that lets an interrupted run carry on."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from geoslide.errors import GeoslideError
from geoslide.files import replacing
from geoslide.inference.devices import core_count
from geoslide.spawning import without_main
from geoslide.training.learner import LOSSES, Learner
from geoslide.training.recipes import Stage
from geoslide.training.sampler import Batch, Sampler

log = logging.getLogger(__name__)
SNAPSHOTS, SAVE_SECONDS = 10, 60
Weights = dict[str, Tensor]


@dataclass
class Progress:
    key: str  # of the data and the settings
    steps: int = 0
    images: int = 0
    seconds: float = 0
    snapshots: int = 0
    judging: float = 0  # of the seconds
    history: list[dict[str, float]] = field(default_factory=list)
    best: Weights = field(default_factory=dict)
    merit: float = -1


class Loop:
    """Runs until `seconds` have passed, snapshots included, or `images` have been seen."""

    def __init__(
        self,
        learner: Learner,
        judge: Callable[[Weights], dict[str, float]],
        path: Path,
        key: str,
        seconds: float,
        images: float,
    ) -> None:
        self.learner, self.judge, self.path, self.seconds, self.images = learner, judge, path, seconds, images
        self.progress, self.recent = Progress(key), list[Tensor]()

    @property
    def done(self) -> float:
        return min(1, max(self.progress.seconds / self.seconds, self.progress.images / self.images))

    def resume(self, overwrite: bool) -> None:
        if not self.path.exists():
            return
        try:
            saved = torch.load(self.path, "cpu", weights_only=True)
        except Exception:  # torch reports a damaged file in many ways
            saved = {"progress": {"key": None}}
        if saved["progress"]["key"] == self.progress.key:
            self.progress = Progress(**saved["progress"])
            for name, part in self.learner.parts().items():
                part.load_state_dict(saved[name])
            log.info("Carrying on from %.0f%%.", 100 * self.done)
        elif not overwrite:
            raise GeoslideError(
                f"{self.path} is from a run with other data or settings. "
                "Repeat that command, or add --overwrite to start afresh."
            )

    def save(self) -> None:
        with replacing(self.path) as staged:
            torch.save(
                {"progress": vars(self.progress)}
                | {name: part.state_dict() for name, part in self.learner.parts().items()},
                staged,
            )

    def snapshot(self) -> None:
        progress, weights = (
            self.progress,
            {key: value.cpu().clone() for key, value in self.learner.average.state_dict().items()},
        )
        row: dict[str, Any] = dict(zip(LOSSES, torch.stack(self.recent).mean(0).tolist())) if self.recent else {}
        if not all(map(math.isfinite, row.values())):
            raise GeoslideError(
                "Training diverged: its loss is no longer a number. Try --recipe default, or a larger --batch."
            )
        row |= {"images": progress.images, **self.judge(weights)}
        if (merit := row["AP50"] + row["F1"]) >= progress.merit:
            progress.best, progress.merit = weights, merit
        progress.history.append(row)
        self.recent.clear()
        log.info(
            "%3.0f%%  %7d images  validation AP50 %.3f  F1 %.3f%s",
            100 * self.done,
            progress.images,
            row["AP50"],
            row["F1"],
            "  best so far" * (merit == progress.merit),
        )

    def run(self, sampler: Sampler, judge_start: bool, quiet: bool) -> None:
        progress, stages = self.progress, self.learner.recipe.stages
        if judge_start and not progress.history:
            self.snapshot()
        started, self.saved = time.monotonic() - progress.seconds, time.monotonic()
        style = "{percentage:3.0f}% |{bar}| {remaining} left{postfix}"
        with tqdm(total=1, initial=self.done, disable=quiet, leave=False, bar_format=style, mininterval=2) as bar:
            for stage, end in zip(stages, np.cumsum([stage.share for stage in stages]).round(9)):
                self.learner.begin(stage.frozen)
                for batch in self.batches(sampler, stage.batch) if self.done < end else ():
                    torch.manual_seed(sampler.seed * 1_000_003 + progress.steps)
                    memory = min(0.999, progress.steps / (progress.steps + 20))
                    self.recent.append(self.learner.step(batch, self.rate(stage, end), memory))
                    if progress.steps % 10 == 0:  # reading a loss also keeps the GPU from falling behind the clock
                        loss, speed = float(self.recent[-1].sum()), progress.images / max(progress.seconds, 1)
                        bar.set_postfix_str(f"loss {loss:.2f}, {speed:.0f} images/s", refresh=False)
                    progress.steps, progress.images = progress.steps + 1, progress.images + stage.batch
                    progress.seconds = time.monotonic() - started
                    bar.update(self.done - bar.n)
                    self.keep_up()
                    if self.done >= end:
                        break

    def rate(self, stage: Stage, end: float) -> float:
        """A warm-up, then a cosine through each stage."""
        warm, within = (
            min(1, max((self.progress.steps + 1) / 200, self.done / 0.05)),
            1 - (end - self.done) / stage.share,
        )
        return float(stage.rate * warm * (0.01 + 0.99 * (1 + math.cos(math.pi * within)) / 2))

    def keep_up(self) -> None:
        """Takes the snapshot and the checkpoint that are due. Snapshots get a quarter of --minutes at most."""
        progress, now = self.progress, time.monotonic()
        affordable = self.done == 1 or self.seconds == math.inf or progress.judging <= progress.seconds / 4
        if due := affordable and int(self.done * SNAPSHOTS) > progress.snapshots:
            self.snapshot()
            progress.snapshots, progress.judging = int(self.done * SNAPSHOTS), progress.judging + time.monotonic() - now
        if due or now > self.saved + SAVE_SECONDS:
            self.save()
            self.saved = time.monotonic()

    def batches(self, sampler: Sampler, size: int) -> Iterator[Batch]:
        """On a GPU, other processes draw them. On a CPU, the network needs every core and drawing takes little."""
        keys = ((number, size) for number in itertools.count(self.progress.steps))
        if self.learner.device.type == "cpu":
            return map(sampler.__getitem__, keys)
        return drawn_apart(sampler, keys, min(14, max(1, core_count() - 2)), pin=True)


def drawn_apart(sampler: Sampler, keys: Iterator[tuple[int, int]], workers: int, pin: bool) -> Iterator[Batch]:
    """Spawned, not forked: GDAL's and ONNX Runtime's threads do not survive a fork."""
    loader = torch.utils.data.DataLoader(
        sampler,
        None,
        sampler=keys,
        num_workers=workers,
        pin_memory=pin,
        worker_init_fn=one_thread,
        multiprocessing_context="spawn",
    )
    with without_main():
        return iter(loader)


def one_thread(_: int) -> None:
    cv2.setNumThreads(0)
