"""Labels of any format as one kind of example: a scene, as detect would read it, and shapes in its working pixels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.common.options import ReadOptions
from geoslide.datasets import labels
from geoslide.datasets.labels import Label, Picture
from geoslide.datasets.layout import contents
from geoslide.geometry import geodesy
from geoslide.geometry.scale import Scale
from geoslide.rasters import Scene, open_scene
from geoslide.rasters.placing import onto_scene
from geoslide.rasters.products import Product
from geoslide.vectors import reading

log = logging.getLogger(__name__)
NAMED = 10  # bad labels of each kind that are named


@dataclass(frozen=True)
class Example:
    scene: Scene
    shapes: np.ndarray
    classes: np.ndarray  # names
    outlined: np.ndarray
    area: shapely.Geometry | None = None  # the part that was mapped, if not all
    source: str = ""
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
        return replace(
            self, shapes=self.shapes[rows], classes=self.classes[rows], outlined=self.outlined[rows], area=area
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
    examples = []
    bad: dict[str, list[str]] = {"have no area": [], "lie outside their image or scene": []}
    placed = set[str]()
    layers = dict[str, gpd.GeoDataFrame]()
    for entry in (entry for dataset in datasets for entry in contents(dataset, truth)):
        if isinstance(entry, Picture):
            scene = open_scene(Product.plain(str(entry.path.absolute())), options, scale, entry.pixel_m)
            found = from_picture(entry, scene)
            source = entry.source
            files = entry.label_files
        else:
            scene = open_scene(entry[0], options, scale)
            name = reading.label(entry[1])
            if name not in layers:
                layers[name] = reading.read_layer(entry[1])
            found = from_inventory(layers[name], Path(name).name, scene)
            source = ""
            files = (entry[1],) if isinstance(entry[1], Path) else ()
        good = []
        frame = shapely.box(*scene.grid.window)
        for label in found:
            if label.shape is None or (
                label.shape.area and not (shape := label.shape.intersection(frame).buffer(0)).area
            ):
                bad["lie outside their image or scene"].append(label.name)
            elif not label.shape.area:
                bad["have no area"].append(label.name)
            else:
                good.append(label._replace(shape=shape.normalize()))
                placed.update([] if isinstance(entry, Picture) else [label.name])
        good.sort(key=lambda label: np.round(label.shape.bounds, 2).tolist())  # the same order from any format
        shapes, kinds, outlined = (np.array([row[k] for row in good], t) for k, t in enumerate((object, object, bool)))
        example = Example(scene, shapes, kinds, outlined, source=source, label_files=files)
        examples.append(
            example if mapped is None else example.within(shapely.union_all(onto_scene(mapped, scene.footprint)))
        )

    for fault, names in bad.items():
        if names := [name for name in dict.fromkeys(names) if name not in placed]:
            more = f"; and {len(names) - NAMED:,} more" * (len(names) > NAMED)
            log.warning("Leaving out %d labels that %s: %s%s.", len(names), fault, "; ".join(names[:NAMED]), more)
    if not (examples := [example for example in examples if example.ground.area]):
        raise GeoslideError("The area of interest covers none of the imagery. Give polygons, and check their CRS.")
    if any(bad.values()) and not any(len(example.shapes) for example in examples):
        raise GeoslideError(
            "No label is a polygon that overlaps the imagery. Check that they belong together, and their CRS."
        )
    return with_settled_classes(examples)


def from_picture(picture: Picture, scene: Scene) -> list[Label]:
    """A resized copy of the labelled image will do, but not one of another shape."""
    scale = np.divide(scene.delivery.size, picture.size or scene.delivery.size)
    if picture.size != (1, 1) and abs(scale[0] / scale[1] - 1) > 0.02:
        raise GeoslideError(
            "{} is {} x {} pixels, but was labelled as {:.0f} x {:.0f}. ".format(
                scene.name, *scene.delivery.size, *picture.size or ()
            )
            + "If the labelling tool turned it by its EXIF tag, save it turned."
        )
    transform = ~scene.grid.transform @ scene.delivery.transform @ Affine.scale(*scale)
    return [label._replace(shape=geodesy.placed(label.shape, transform)) for label in picture.labels]


def from_inventory(frame: gpd.GeoDataFrame, name: str, scene: Scene) -> list[Label]:
    """A shape of None lies outside the scene."""
    if frame.empty:
        return []
    shapes = onto_scene(frame.geometry, scene.footprint)
    boxes = labels.is_box(frame.geometry.to_numpy())
    shapes[shapely.is_empty(shapes)] = None
    return [
        Label(*row)
        for row in zip(shapes, labels.kinds_in(frame), ~boxes, (f"{name}, row {k + 1}" for k in frame.index))
    ]


def with_settled_classes(examples: list[Example]) -> list[Example]:
    """Names that differ only in case or spacing are one class. A blank is the only class, where there is only one."""
    spelling: dict[str, str] = {}
    for example in examples:
        for name in example.classes:
            spelling.setdefault(class_key(name), " ".join(name.split()))
    named = [name for name in spelling.values() if name]
    if "" in spelling and len(named) > 1:
        raise GeoslideError(
            f"Some labels have no class, while others are {', '.join(named[:5])}. Fill in their `class` field."
        )
    spelling[""] = named[0] if named else labels.DEFAULT_CLASS
    return [replace(e, classes=np.array([spelling[class_key(name)] for name in e.classes], object)) for e in examples]


def class_key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()
