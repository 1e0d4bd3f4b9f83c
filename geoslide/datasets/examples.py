"""Labels of any format as one kind of example: a scene, as detect would read it, and shapes in its working pixels."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely

from geoslide.common.errors import GeoslideError, some_of
from geoslide.common.files import PathLike
from geoslide.common.options import ReadOptions
from geoslide.common.words import counted
from geoslide.datasets.classes import class_key
from geoslide.datasets.labels import DEFAULT_CLASS, Label, Picture
from geoslide.datasets.layout import Entry, contents
from geoslide.datasets.placing import as_array, cut_to, from_inventory, from_picture
from geoslide.geometry.scale import Scale
from geoslide.rasters import Scene, open_scene
from geoslide.rasters.placing import onto_scene
from geoslide.rasters.products import Product
from geoslide.vectors import reading
from geoslide.vectors.inventories import Mapped, read_inventory

log = logging.getLogger(__name__)
NAMED = 10  # bad labels of each kind


def no_shapes() -> np.ndarray:
    return np.zeros(0, object)


@dataclass(frozen=True)
class Example:
    scene: Scene
    shapes: np.ndarray
    classes: np.ndarray  # names
    outlined: np.ndarray
    area: shapely.Geometry | None = None  # the part that was mapped, if not all
    source: str = ""
    split: str = ""  # train, val or test, if its data set says
    ignored: np.ndarray = field(default_factory=no_shapes)  # ground that is neither landslide nor background
    rejected: np.ndarray = field(default_factory=no_shapes)  # what a review found to be no landslide
    points: np.ndarray = field(default_factory=no_shapes)  # landslides of which only the place is known
    label_files: tuple[PathLike, ...] = ()

    @property
    def files(self) -> tuple[PathLike, ...]:
        return *self.scene.delivery.files, *self.label_files

    @property
    def ground(self) -> shapely.Geometry:
        return shapely.box(*self.scene.grid.window) if self.area is None else self.area

    def within(self, area: shapely.Geometry) -> "Example":
        """Keeps, whole, the labels that reach into the area."""
        area = self.ground.intersection(area)
        rows = shapely.intersects(area, self.shapes)
        labels = {"shapes": self.shapes[rows], "classes": self.classes[rows], "outlined": self.outlined[rows]}
        others = {"rejected": self.rejected, "points": self.points}
        labels |= {name: shapes[shapely.intersects(area, shapes)] for name, shapes in others.items()}
        return replace(self, area=area, **labels)  # type: ignore[arg-type]


class Loader:
    """Reads each inventory once, and remembers which labels were bad."""

    def __init__(self, options: ReadOptions, scale: Scale) -> None:
        self.options = options
        self.scale = scale
        self.inventories: dict[str, Mapped] = {}
        self.placed = set[str]()  # the inventories' rows that some scene has
        self.flat: list[str] = []
        self.outside: list[str] = []

    def example(self, entry: Entry) -> Example:
        if isinstance(entry, Picture):
            scene = open_scene(Product.plain(str(entry.path)), self.options, self.scale, entry.pixel_m)
            labels = from_picture(entry, scene)
            self.flat += [label.name for label in labels if not label.shape.area]
            example = example_of(scene, [label for label in labels if label.shape.area], self.outside)
            return replace(example, source=entry.source, split=entry.split, label_files=entry.label_files)
        scene = open_scene(entry.scene, self.options, self.scale)
        path = reading.label(entry.inventory)
        if path not in self.inventories:
            self.inventories[path] = read_inventory(entry.inventory)
        labels = from_inventory(self.inventories[path], Path(path).name, scene)
        beside: list[str] = []
        example = example_of(scene, labels, beside)
        self.placed |= {label.name for label in labels} - set(beside)
        files = (entry.inventory,) if isinstance(entry.inventory, Path) else ()
        return replace(example, split=entry.split, label_files=files)

    def name_bad_labels(self) -> int:
        """And counts them."""
        for path, inventory in self.inventories.items():
            start = f"{Path(path).name}, row "
            rows = (inventory.polygons if len(inventory.polygons) else inventory.points).index.unique() + 1
            self.outside += [name for row in rows.tolist() if (name := f"{start}{row}") not in self.placed]
        for fault, names in (("have no area", self.flat), ("lie outside their image or scene", self.outside)):
            if names:
                more = f"; and {len(names) - NAMED:,} more" * (len(names) > NAMED)
                log.warning("Leaving out %d labels that %s: %s%s.", len(names), fault, "; ".join(names[:NAMED]), more)
        return len(self.flat) + len(self.outside)


def example_of(scene: Scene, labels: list[Label], outside: list[str]) -> Example:
    """Adds the names of the labels that lie outside the scene to `outside`."""
    frame = shapely.box(*scene.grid.window)
    cut = [cut_to(label, frame) for label in labels]
    outside += [label.name for label, inside in zip(labels, cut) if inside is None]
    in_order = sorted(filter(None, cut), key=lambda label: np.round(label.shape.bounds, 2).tolist())  # from any format
    landslides, ignored, rejected, points = (
        [label for label in in_order if label.role == role] for role in ("landslide", "ignored", "rejected", "point")
    )
    return Example(
        scene,
        shapes=as_array(landslides),
        classes=np.array([label.kind for label in landslides], object),
        outlined=np.array([label.outlined for label in landslides], bool),
        ignored=as_array(ignored),
        rejected=as_array(rejected),
        points=as_array(points),
    )


def load_examples(
    datasets: Sequence[PathLike],
    options: ReadOptions,
    scale: Scale,
    truth: reading.Layer | None = None,
    aoi: reading.Layer | None = None,
) -> list[Example]:
    """Names the bad labels and leaves them out."""
    mapped = reading.read_aoi(aoi)
    loader = Loader(options, scale)
    examples = [loader.example(entry) for dataset in datasets for entry in contents(dataset, truth)]
    if loader.name_bad_labels() and not any(len(example.shapes) + len(example.points) for example in examples):
        raise GeoslideError(
            "No label is a polygon that overlaps the imagery. Check that they belong together, and their CRS."
        )
    if mapped is not None:
        examples = [each.within(shapely.union_all(onto_scene(mapped, each.scene.footprint))) for each in examples]
        examples = [example for example in examples if example.ground.area]
    if not examples:
        raise GeoslideError("The area of interest covers none of the imagery. Give polygons, and check their CRS.")
    examples = with_settled_classes(examples)
    log.info("Loaded %s.", described(examples))
    return examples


def described(examples: Sequence[Example]) -> str:
    classes = Counter(name for example in examples for name in example.classes)
    points = sum(len(example.points) for example in examples)
    text = f"{counted(len(examples), 'image')} with {classes.total():,} landslides"
    if classes:
        text += f" ({some_of([f'{name}: {count:,}' for name, count in classes.most_common()])})"
    if points:
        text += f" and {points:,} points"
    splits = Counter(example.split for example in examples if example.split)
    return text + (f"; images in {', '.join(f'{name}: {count:,}' for name, count in splits.items())}" if splits else "")


def to_judge_on(examples: list[Example]) -> list[Example]:
    """A set's own validation split, or else its test split, or else all of it."""
    for name in ("val", "test"):
        own = [example for example in examples if example.split == name]
        if any(len(example.shapes) for example in own):
            log.info("Scoring the split %s: %s.", name, described([replace(example, split="") for example in own]))
            return own
    return examples


def with_settled_classes(examples: list[Example]) -> list[Example]:
    """Names that differ only in case or spacing are one class. A blank is the only class, where there is only one."""
    spelling: dict[str, str] = {}
    for example in examples:
        for name in example.classes:
            spelling.setdefault(class_key(name), " ".join(name.split()))
    named = [name for name in spelling.values() if name]
    if "" in spelling and len(named) > 1:
        raise GeoslideError(
            f"Some labels have no class, while others are {some_of(named, 5)}. Fill in their `class` field."
        )
    spelling[""] = named[0] if named else DEFAULT_CLASS
    return [
        replace(each, classes=np.array([spelling[class_key(name)] for name in each.classes], object))
        for each in examples
    ]
