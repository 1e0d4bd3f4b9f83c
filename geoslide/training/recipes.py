"""Named ways to train. docs/training.md describes them."""

from dataclasses import dataclass, replace

ARCHITECTURES = (*(f"yolox-pro-{size}" for size in ("nano", "tiny", "s", "m", "l")), "lp-yolo")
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
    teacher: str | None = None  # when training anew
    distil: float = 8.0  # weight of a DINOv2 teacher's features


DEFAULT = Recipe((Stage(1, 3e-3, 64),), teacher=DINO)
RECIPES = {
    "default": DEFAULT,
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
# The smaller networks take a higher rate, less decay and a lighter teacher.
SMALL = {"lp-yolo": (4e-3, 0.07, 8.0), "yolox-pro-nano": (6e-3, 0.03, 5.0)}


def recipe_for(name: str, architecture: str, anew: bool, gpu: bool, batch: int | None) -> Recipe:
    """The papers' recipes stay as printed. Ours adapt to the network, to fine-tuning and to a CPU."""
    recipe = RECIPES[name]
    if recipe.epochs is None:
        rate, decay, distil = SMALL.get(architecture, (recipe.stages[0].rate, recipe.decay, recipe.distil))
        size = batch or (8 if not gpu else 64 if anew else 32)
        rate *= (size / 64) ** 0.5 * (1 if anew else 0.5)
        recipe = replace(
            recipe, stages=(Stage(1, rate, size),), decay=decay, distil=distil, side=recipe.side if gpu else 256
        )
    if not anew:
        recipe = replace(recipe, images=20_000, teacher=None, zoom=0.5, colour=recipe.colour / 2)
    return replace(recipe, stages=tuple(replace(stage, batch=batch or stage.batch) for stage in recipe.stages))
