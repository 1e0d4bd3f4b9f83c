"""Named ways to train. docs/training.md describes them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

ARCHITECTURES = (*(f"yolox-pro-{size}" for size in ("dino", "nano", "tiny", "s", "m", "l")), "lp-yolo")
ATTENTIONS = ("ca", "se", "cbam", "none")
ATTENTION_PLACES = ("dark2", "dark3-5", "neck")
DINO = "facebook/dinov2-small"


@dataclass(frozen=True)
class Stage:
    share: float  # of the whole run
    rate: float
    batch: int
    frozen: bool = False  # the backbone


@dataclass(frozen=True)
class Recipe:
    stages: tuple[Stage, ...]
    epochs: int | None = None  # its length, if the user gives none; otherwise `images`
    images: int = 480_000
    side: int = 448
    optimiser: str = "adamw"
    decay: float = 0.1
    mosaic: bool = True
    zoom: float = 1.0  # strength of the changes of scale
    colour: float = 1.0  # strength of the colour and texture changes
    worlds: float = 0.0  # share of views in another season, light or band order, with look-alikes and gaps
    paste: float = 0.0  # share of images that get a landslide pasted in from another
    drop: float = 0.0  # stochastic depth, at the deepest block
    boundary: float = 0.0  # extra weight on the outline between touching landslides
    local: bool = True  # whether fine-tuning is for one region, and so takes milder changes
    teacher: str | None = None  # when training anew
    distil: float = 8.0  # weight of a DINOv2 teacher's features


DEFAULT = Recipe((Stage(1, 3e-3, 64),), worlds=0.6, teacher=DINO)
RECIPES = {
    "default": DEFAULT,
    "general": replace(DEFAULT, local=False),
    "yolox-pro": Recipe(
        (Stage(1 / 3, 1e-3, 32, frozen=True), Stage(2 / 3, 1e-4, 16)),
        150,
        side=640,
        optimiser="sgd",
        decay=5e-3,
        mosaic=False,
    ),
    "lp-yolo": Recipe((Stage(1, 1e-2, 16),), 150, side=640, optimiser="adam", decay=0),
    "distil": replace(
        DEFAULT, colour=1.5, paste=0.5, drop=0.1, boundary=4, teacher=f"{DINO},yolox-pro-s,yolox-pro-nano,lp-yolo"
    ),
}
RECIPES["robust"] = replace(RECIPES["distil"], teacher=DINO)


class Pace(NamedTuple):
    rate: float = 3e-3  # anew, in batches of 64
    decay: float = 0.1
    distil: float = 8.0


# The smaller networks take a higher rate, less decay and a lighter teacher. One that holds DINOv2 needs no teacher.
PACES = {"lp-yolo": Pace(4e-3, 0.07), "yolox-pro-nano": Pace(6e-3, 0.03, 5.0), "yolox-pro-dino": Pace(2.4e-3, 0.05)}


def recipe_for(name: str, architecture: str, anew: bool, gpu: bool, batch: int | None) -> Recipe:
    """The papers' recipes stay as printed. Ours adapt to the network, to fine-tuning and to a CPU."""
    recipe = RECIPES[name]
    holds_dino = architecture == "yolox-pro-dino"
    if recipe.epochs is None:
        pace = PACES.get(architecture, Pace())
        on_cpu = 4 if holds_dino else 8
        on_gpu = 64 if anew else 32
        size = batch or (on_gpu if gpu else on_cpu)
        rate = pace.rate * (size / 64) ** 0.5 * (1 if anew else 0.5)
        side = recipe.side if gpu else 256
        if holds_dino or not recipe.local:
            side = 384  # one of DINOv2's windows
        recipe = replace(recipe, stages=(Stage(1, rate, size),), decay=pace.decay, distil=pace.distil, side=side)
    if not anew or (holds_dino and recipe.teacher == DINO):
        recipe = replace(recipe, teacher=None)
    if not anew and recipe.local:
        recipe = replace(recipe, images=20_000, zoom=0.5, colour=recipe.colour / 2, worlds=recipe.worlds / 5)
    return replace(recipe, stages=tuple(replace(stage, batch=batch or stage.batch) for stage in recipe.stages))
