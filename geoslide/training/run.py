"""`geoslide.train`."""

import hashlib
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import torch

from geoslide.datasets import Example, load_examples
from geoslide.errors import GeoslideError
from geoslide.files import PathLike, check_writable
from geoslide.inference.model import Card, Model, load_model
from geoslide.inventory.reading import Layer
from geoslide.networks.convert import build, to_model, weights_of
from geoslide.networks.heads import Network
from geoslide.options import Reading, check_choice, check_device, require
from geoslide.training import finishing, recipes
from geoslide.training.curves import draw_curves
from geoslide.training.learner import Learner
from geoslide.training.loop import Loop
from geoslide.training.sampler import Sampler
from geoslide.training.split import split

log = logging.getLogger(__name__)
MOST_CLASSES = 32


def train(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    from_: PathLike | None = None,
    arch: str | None = None,
    attention: str | None = None,
    attention_at: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    truth: Layer | None = None,
    aoi: Layer | None = None,
    val: PathLike | None = None,
    hold_out: Sequence[str] = (),
    recipe: str = "default",
    teacher: PathLike | None = None,
    batch: int | None = None,
    seed: int = 0,
    compile: bool = False,
    device: str = "auto",
    overwrite: bool = False,
    quiet: bool = True,
    **reading: Any,
) -> Path:
    """Trains a model, writes it to `output` and returns that path. `reading` takes resolution, bands and crs."""
    require(not (from_ and arch), "Give --from to fine-tune or --arch to train anew, not both.")
    require(minutes is None or epochs is None, "Give --minutes or --epochs, not both.")
    require(
        all(n is None or n > 0 for n in (minutes, epochs, batch)), "--minutes, --epochs and --batch must be above 0."
    )
    require(0 <= seed < 2**32, "--seed must be from 0 to 4,294,967,295.")
    require(not (attention or attention_at) or str(arch).startswith("yolox"), "--attention needs a YOLOX-Pro --arch.")
    check_choice("recipe", recipe, list(recipes.RECIPES))
    path, how, place = Path(output), Reading(**reading), torch_device(device)
    check_writable(path, (".onnx",), overwrite)
    start = None if arch else load_model(from_ or "default")
    card = (
        start.card
        if start
        else Card(arch or "", attention=attention or "ca", attention_at=attention_at or "dark2", outlines=False)
    )
    check_choice("arch", card.architecture, recipes.ARCHITECTURES)
    check_choice("attention", card.attention, recipes.ATTENTIONS)
    check_choice("attention-at", card.attention_at, recipes.ATTENTION_PLACES)
    if isinstance(how.resolution, float):
        card = replace(card, resolution=how.resolution)

    paths = [datasets] if isinstance(datasets, str | os.PathLike) else datasets
    examples = without(load_examples(paths, how, card.resolution, truth, aoi), hold_out)
    training, validation = (examples, load_examples([val], how, card.resolution)) if val else split(examples)
    counts = [sum(len(example.shapes) for example in side) for side in (training, validation)]
    if not all(counts):
        raise GeoslideError(
            f"The {'validation' if counts[0] else 'training'} data holds no landslide. Check its labels."
        )
    classes = sorted({name for example in training for name in example.classes})
    if len(classes) > MOST_CLASSES:
        raise GeoslideError(
            f"The labels have {len(classes)} classes, and {MOST_CLASSES} is the limit. Check their `class` field."
        )
    outlines = any(example.outlined.any() for example in training)
    credits = f"Trained on {', '.join(Path(name).name for name in paths)}." + (
        f" Started from {start.name}: {card.credits}" if start else ""
    )
    card = replace(
        card, classes=classes, outlines=outlines or card.outlines, calibration={}, ranges={}, scores={}, credits=credits
    )
    plan = recipes.recipe_for(recipe, card.architecture, not start, place.type == "cuda", batch)
    plan = replace(plan, teacher=os.fspath(teacher)) if teacher else plan

    judging = "cpu" if place.type == "cpu" else "auto"  # ONNX Runtime may lack the GPU that torch has
    torch.manual_seed(seed)
    learner = Learner(adapted(start, card) if start else build(card), card, plan, outlines, place, compile)
    log.info("Training %s on %s, with %d landslides, and %d for validation.", card.architecture, place, *counts)
    sampler = Sampler(
        training, classes, plan, seed, finishing.mistakes(start, training, judging, seed) if start else np.zeros((0, 3))
    )
    passes = epochs or plan.epochs
    budget = (minutes * 60, math.inf) if minutes else (math.inf, passes * sampler.epoch if passes else plan.images)
    state = (
        card,
        plan,
        seed,
        budget,
        start and start.digest,
        [(e.scene, shapely.to_wkb(e.shapes).tolist()) for e in (*training, *validation)],
    )
    checkpoint = path.with_name(f"{path.name}.checkpoint")

    def judge(weights: dict[str, torch.Tensor]) -> dict[str, float]:
        return finishing.judge(to_model(weights, card, path.stem), validation, device=judging)

    loop = Loop(learner, judge, checkpoint, hashlib.sha256(repr(state).encode()).hexdigest(), *budget)
    loop.resume(overwrite)
    loop.run(sampler, bool(start), quiet)
    model = finishing.finish(to_model(loop.progress.best, card, path.stem), training, validation, judging)
    draw_curves(path.with_suffix(".curves.png"), loop.progress.history)
    model.save(path)
    checkpoint.unlink(missing_ok=True)
    log.info(
        "Wrote %s (validation AP50 %.3f, threshold %.2f) and %s.",
        path,
        model.card.scores["AP50"],
        model.card.threshold,
        path.with_suffix(".curves.png"),
    )
    return path


def torch_device(device: str) -> torch.device:
    check_device(device)
    index = int(device.partition(":")[2] or 0)
    if device != "cpu" and index < torch.cuda.device_count():
        torch.cuda.set_device(index)
        torch.backends.cudnn.benchmark = True
        return torch.device("cuda", index)
    if device.startswith("cuda"):
        raise GeoslideError(
            f"PyTorch finds no {device}. Install NVIDIA's driver and a CUDA build of torch, or use --device cpu."
        )
    return torch.device("cpu")


def without(examples: list[Example], sources: Sequence[str]) -> list[Example]:
    known = {example.source for example in examples}
    if unknown := set(sources) - known:
        raise GeoslideError(
            f"No image has the source {unknown.pop()}. Give --hold-out one of: {', '.join(sorted(known))}."
        )
    return [example for example in examples if example.source not in sources]


def adapted(start: Model, card: Card) -> Network:
    """The starting model's network with the new classes. A class that it lacks starts as a copy of its first."""
    net, weights, old = build(card), weights_of(start), start.card.classes
    rows = [old.index(name) if name in old else 0 for name in card.classes]
    for key, values in weights.items():
        if re.fullmatch(r"heads\.\d(\.score\.2)?\.(weight|bias)", key):
            first = len(values) - len(old)  # LP-YOLO's head predicts the box too
            weights[key] = torch.cat((values[:first], values[first:][rows]))
    net.load_state_dict(weights)
    return net
