"""A whole run of training, from the labels to the model file."""

import hashlib
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike, check_not_inputs
from geoslide.common.progress import Progress
from geoslide.datasets import Example, load_examples, to_judge_on
from geoslide.models.model import Card, Model, load_model, model_path
from geoslide.networks.convert import build, to_model, weights_of
from geoslide.networks.heads import Network
from geoslide.networks.yolox_pro_dino import YoloxProDino
from geoslide.training import finishing, recipes
from geoslide.training.cards import card_for, with_learnt_scale
from geoslide.training.curves import draw_curves
from geoslide.training.devices import choose_device, training_on
from geoslide.training.learner import Learner
from geoslide.training.loop import Budget, Loop
from geoslide.training.options import TrainOptions
from geoslide.training.sampler import Sampler
from geoslide.training.split import Split, split
from geoslide.training.teachers import load_dino

log = logging.getLogger(__name__)


def run(datasets: Sequence[PathLike], path: Path, options: TrainOptions, progress: Progress) -> None:
    device = choose_device(options.device)
    start = None if options.arch else load_model(options.from_ or "default")
    card = start.card if start else blank_card(options)
    training, validation = load_split(datasets, card, options)
    curves = path.with_suffix(".curves.png")
    models = [options.from_ or "default", *os.fspath(options.teacher or "").split(",")]
    files = [file for example in (*training, *validation) for file in example.files]
    check_not_inputs([path, curves], [*map(model_path, models), *files])

    card = card_for(card, start, training, datasets)
    card = with_learnt_scale(card, training, chosen=options.resolution is not None)
    recipe = recipes.recipe_for(options.recipe, card.architecture, not start, device.type == "cuda", options.batch)
    if options.teacher:
        recipe = replace(recipe, teacher=os.fspath(options.teacher))
    judging = "cpu" if device.type == "cpu" else "auto"  # ONNX Runtime may lack the GPU that torch has
    counts = [sum(len(example.shapes) for example in side) for side in (training, validation)]
    log.info("Training %s on %s, with %d landslides, and %d for validation.", card.architecture, device, *counts)
    mistakes = finishing.rejections(training)
    if start:
        mistakes = np.concatenate((mistakes, finishing.mistakes(start, training, judging, options.seed)))
    sampler = Sampler(training, card.classes, recipe, options.seed, mistakes)
    budget = budget_for(options, recipe, sampler.epoch)
    labels = [(example.scene, shapely.to_wkb(example.shapes).tolist()) for example in (*training, *validation)]
    key = hashlib.sha256(
        repr((card, recipe, options.seed, budget, start and start.digest, labels)).encode()
    ).hexdigest()
    checkpoint = path.with_name(f"{path.name}.checkpoint")

    def judge(weights: dict[str, torch.Tensor]) -> dict[str, float]:
        return finishing.judge(to_model(weights, card, path.stem), validation, device=judging)

    with training_on(device, options.seed):
        net = adapted(start, card) if start else new_network(card)
        has_outlines = any(example.outlined.any() for example in training)
        learner = Learner(net, card, recipe, has_outlines, device, options.compile)
        loop = Loop(learner, judge, checkpoint, key, budget)
        loop.resume(options.overwrite)
        loop.run(sampler, judge_start=bool(start), progress=progress)
        best = to_model(loop.state.best, card, path.stem)
    model = finishing.finish(best, training, validation, judging)
    draw_curves(curves, loop.state.history)
    model.save(path, options.overwrite)
    checkpoint.unlink(missing_ok=True)
    summary = f"validation AP50 {model.card.scores['AP50']:.3f}, threshold {model.card.threshold:.2f}"
    log.info("Wrote %s (%s) and %s.", path, summary, curves)


def blank_card(options: TrainOptions) -> Card:
    attention = options.attention or "ca"
    return Card(options.arch or "", attention=attention, attention_at=options.attention_at or "dark2", outlines=False)


def load_split(datasets: Sequence[PathLike], card: Card, options: TrainOptions) -> Split:
    examples = without(load_examples(datasets, options, card.scale, options.truth, options.aoi), options.hold_out)
    if not any(len(example.shapes) for example in examples) and any(len(example.points) for example in examples):
        raise GeoslideError("Points alone cannot be trained on. Give landslides as polygons or boxes.")
    training = [example for example in examples if example.split not in ("val", "test")]
    validation = [example for example in examples if example.split == "val"]
    if options.val:
        validation = to_judge_on(load_examples([options.val], options, card.scale))
    is_given = options.val or any(len(example.shapes) for example in validation)
    sides = (training, validation) if is_given else split(training)
    for name, side in zip(("training", "validation"), sides):
        if not any(len(example.shapes) for example in side):
            raise GeoslideError(f"The {name} data holds no landslide. Check its labels.")
    return sides


def without(examples: list[Example], sources: Sequence[str]) -> list[Example]:
    known = {example.source for example in examples}
    if unknown := set(sources) - known:
        raise GeoslideError(
            f"No image has the source {unknown.pop()}. Give --hold-out one of: {', '.join(sorted(known))}."
        )
    return [example for example in examples if example.source not in sources]


def budget_for(options: TrainOptions, recipe: recipes.Recipe, epoch: int) -> Budget:
    if options.minutes:
        return Budget(seconds=options.minutes * 60, images=math.inf)
    epochs = options.epochs or recipe.epochs
    return Budget(seconds=math.inf, images=epochs * epoch if epochs else recipe.images)


def new_network(card: Card) -> Network:
    net = build(card)
    if isinstance(net, YoloxProDino):
        net.dino.copy_from(load_dino(recipes.DINO, "Fine-tune with --from yolox-pro-dino, which has its layers."))
    return net


def adapted(start: Model, card: Card) -> Network:
    """The starting model's network with the new classes. A class that it lacks starts as a copy of its first."""
    net = build(card)
    weights = weights_of(start)
    old = start.card.classes
    rows = [old.index(name) if name in old else 0 for name in card.classes]
    for key, values in weights.items():
        if re.fullmatch(r"heads\.\d(\.score\.2)?\.(weight|bias)", key):
            first = len(values) - len(old)  # LP-YOLO's head predicts the box too
            weights[key] = torch.cat((values[:first], values[first:][rows]))
    net.load_state_dict(weights)
    return net
