"""The card of a model that is to be trained: what it will have learnt."""

from collections.abc import Sequence
from dataclasses import replace

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.datasets import Example
from geoslide.geometry.scale import TOLERANCE
from geoslide.models.model import Card, Model

MOST_CLASSES = 32


def card_for(card: Card, start: Model | None, examples: Sequence[Example], datasets: Sequence[PathLike]) -> Card:
    classes = sorted({name for example in examples for name in example.classes})
    if len(classes) > MOST_CLASSES:
        raise GeoslideError(
            f"The labels have {len(classes)} classes, and {MOST_CLASSES} is the limit. Check their `class` field."
        )
    credits = f"Trained on {', '.join(map(name_of, datasets))}."
    if start:
        credits += f" Started from {start.name}: {card.credits}"
    outlines = card.outlines or any(example.outlined.any() for example in examples)
    return replace(card, classes=classes, outlines=outlines, credits=credits, calibration={}, ranges={}, scores={})


def with_learnt_scale(card: Card, examples: Sequence[Example], chosen: bool) -> Card:
    """So that imagery like the labelled one is worked at the same size. The user may have `chosen` that size."""
    scenes = [example.scene for example in examples if len(example.shapes) and example.scene.resolution]
    if not scenes:
        return card
    stored = [rounded(scene.delivery.pixel_m) for scene in scenes] + card.pixel_sizes
    working = [rounded(scene.resolution) for scene in scenes]
    enlarged = any(scene.enlargement > TOLERANCE for scene in scenes)
    finest = min(working) if chosen else card.resolution
    coarsest = max(working)
    if not (chosen and enlarged) and coarsest < card.enlarged_to * TOLERANCE:
        coarsest = max(card.enlarged_to, finest)
    return replace(card, resolution=finest, enlarged_to=coarsest, pixel_sizes=[min(stored), max(stored)])


def rounded(metres: float | None) -> float:
    return float(f"{metres:.3g}")
