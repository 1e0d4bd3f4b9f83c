"""The schedule: stages, learning rate, snapshots, and the checkpoint that lets an interrupted run carry on."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geoslide.common.errors import GeoslideError
from geoslide.common.files import replacing
from geoslide.common.progress import Progress
from geoslide.training.feeding import batches
from geoslide.training.finishing import merit
from geoslide.training.learner import LOSSES, Learner
from geoslide.training.recipes import Stage
from geoslide.training.sampler import Sampler

log = logging.getLogger(__name__)
SNAPSHOTS = 10
SAVE_SECONDS = 60
WARM_STEPS = 200
WARM_SHARE = 0.05  # of a run too short for those steps
Weights = dict[str, Tensor]


class Budget(NamedTuple):
    """A run ends when either is spent."""

    seconds: float  # snapshots included
    images: float


@dataclass
class State:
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
    def __init__(
        self, learner: Learner, judge: Callable[[Weights], dict[str, float]], path: Path, key: str, budget: Budget
    ) -> None:
        self.learner = learner
        self.judge = judge
        self.path = path
        self.budget = budget
        self.state = State(key)
        self.recent = list[Tensor]()  # losses since the last snapshot
        self.saved_at = time.monotonic()

    @property
    def done(self) -> float:
        return min(1, max(self.state.seconds / self.budget.seconds, self.state.images / self.budget.images))

    def resume(self, overwrite: bool) -> None:
        if not self.path.exists():
            return
        try:
            saved = torch.load(self.path, "cpu", weights_only=True)
            matches = saved["state"]["key"] == self.state.key
        except Exception:  # torch reports a damaged file in many ways
            matches = False
        if matches:
            self.state = State(**saved["state"])
            for name, part in self.learner.parts().items():
                part.load_state_dict(saved[name])
            log.info("Carrying on from %.0f%%.", 100 * self.done)
        elif not overwrite:
            raise GeoslideError(
                f"{self.path} is from a run with other data or settings. "
                "Repeat that command, or add --overwrite to start afresh."
            )

    def save(self) -> None:
        parts = {name: part.state_dict() for name, part in self.learner.parts().items()}
        with replacing(self.path) as staged, staged.open("wb") as file:
            torch.save({"state": vars(self.state), **parts}, file)
        self.saved_at = time.monotonic()

    def snapshot(self) -> None:
        state = self.state
        weights = {key: value.cpu().clone() for key, value in self.learner.average.state_dict().items()}
        losses = torch.stack(self.recent).mean(0).tolist() if self.recent else []
        self.recent.clear()
        if not all(map(math.isfinite, losses)):
            raise GeoslideError(
                "Training diverged: its loss is no longer a number. Try --recipe default, or a larger --batch."
            )
        scores = self.judge(weights)
        state.history.append({**dict(zip(LOSSES, losses)), "images": state.images, **scores})
        is_best = merit(scores) >= state.merit
        if is_best:
            state.best = weights
            state.merit = merit(scores)
        shown = "  ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in scores.items() if name != "AP")
        log.info(
            "%3.0f%%  %7d images  validation %s%s", 100 * self.done, state.images, shown, "  best so far" * is_best
        )

    def run(self, sampler: Sampler, judge_start: bool, progress: Progress) -> None:
        if judge_start and not self.state.history:
            self.snapshot()
        stages = self.learner.recipe.stages
        ends = np.cumsum([stage.share for stage in stages]).round(9)
        for stage, end in zip(stages, ends):
            if self.done < end:
                self.run_stage(sampler, stage, end, progress)

    def run_stage(self, sampler: Sampler, stage: Stage, end: float, progress: Progress) -> None:
        state = self.state
        started = None
        self.learner.begin(stage.frozen)
        with batches(sampler, state.steps, stage.batch, self.learner.device) as drawn:
            while self.done < end:
                torch.manual_seed(sampler.seed * 1_000_003 + state.steps)
                memory = min(0.999, state.steps / (state.steps + 20))
                self.recent.append(self.learner.step(next(drawn), self.rate(stage, end), memory))
                # The clock runs from the end of the first step, which starts loaders, compiles and captures.
                started = started or time.monotonic() - state.seconds
                state.steps += 1
                state.images += stage.batch
                state.seconds = time.monotonic() - started
                if state.steps % 10 == 1:  # reading a loss also keeps the GPU from falling behind the clock
                    speed = state.images / max(state.seconds, 1)
                    progress(f"loss {float(self.recent[-1].sum()):.2f}, {speed:.0f} images/s", self.done)
                self.keep_up()

    def rate(self, stage: Stage, end: float) -> float:
        """A warm-up, then a cosine through each stage."""
        warmth = min(1, max((self.state.steps + 1) / WARM_STEPS, self.done / WARM_SHARE))
        within_stage = 1 - (end - self.done) / stage.share
        cosine = (1 + math.cos(math.pi * within_stage)) / 2
        return float(stage.rate * warmth * (0.01 + 0.99 * cosine))

    def keep_up(self) -> None:
        """Takes the snapshot and the checkpoint that are due. Snapshots get a quarter of --minutes at most."""
        state = self.state
        now = time.monotonic()
        affordable = self.done == 1 or self.budget.seconds == math.inf or state.judging <= state.seconds / 4
        due = affordable and int(self.done * SNAPSHOTS) > state.snapshots
        if due:
            self.snapshot()
            state.snapshots = int(self.done * SNAPSHOTS)
            state.judging += time.monotonic() - now
        if due or now > self.saved_at + SAVE_SECONDS:
            self.save()
