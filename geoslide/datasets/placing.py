"""Labels into a scene's working pixels."""

import numpy as np
import shapely
from affine import Affine

from geoslide.common.errors import GeoslideError
from geoslide.datasets.labels import Label, Picture, Role
from geoslide.geometry import geodesy
from geoslide.geometry.shapes import is_box
from geoslide.rasters import Scene
from geoslide.rasters.placing import near_scene
from geoslide.vectors.inventories import Mapped, values

# By EXIF orientation: from fractions of a photo as it is shown to fractions of it as it is stored.
UNTURNED = {
    2: Affine(-1, 0, 1, 0, 1, 0),
    3: Affine(-1, 0, 1, 0, -1, 1),
    4: Affine(1, 0, 0, 0, -1, 1),
    5: Affine(0, 1, 0, 1, 0, 0),
    6: Affine(0, 1, 0, -1, 0, 1),
    7: Affine(0, -1, 1, -1, 0, 1),
    8: Affine(0, -1, 1, 1, 0, 0),
}


def from_picture(picture: Picture, scene: Scene) -> list[Label]:
    """Tools show a photo turned by its EXIF tag, unless the size that they recorded shows that this one did not.

    A resized copy of the labelled image will do, but not one of another shape.
    """
    stored = scene.delivery.size
    unturn = UNTURNED.get(scene.delivery.orientation, Affine.identity())
    shown = stored[::-1] if unturn.b else stored
    size = picture.size or shown
    if size != (1, 1) and not same_shape(size, shown):
        if not same_shape(size, stored):
            raise GeoslideError(
                f"{scene.name} is {stored[0]} x {stored[1]} pixels, but was labelled as {size[0]:.0f} x {size[1]:.0f}. "
                "Give the image that was labelled."
            )
        unturn = Affine.identity()
    to_stored = Affine.scale(*stored) @ unturn @ ~Affine.scale(*size)
    transform = ~scene.grid.transform @ scene.delivery.transform @ to_stored
    return [label._replace(shape=geodesy.placed(label.shape, transform)) for label in picture.labels]


def same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    return abs(a[0] * b[1] - a[1] * b[0]) < 0.02 * a[1] * b[0]


def from_inventory(inventory: Mapped, name: str, scene: Scene) -> list[Label]:
    """Only those near the scene, at a cost that does not grow with the rest."""
    labels = []
    roles: tuple[Role, ...] = ("landslide", "point", "rejected")
    for frame, role in zip(inventory, roles):
        if len(frame):
            rows, shapes = near_scene(frame.geometry, scene.footprint)
            near = frame.iloc[rows]
            outlined = ~is_box(near.geometry.to_numpy())
            names = (f"{name}, row {row + 1}" for row in near.index)
            labels += [Label(*fields, role) for fields in zip(shapes, values(near, "class"), outlined, names)]
    return labels


def as_array(labels: list[Label]) -> np.ndarray:
    return np.array([label.shape for label in labels], object)


def cut_to(label: Label, frame: shapely.Geometry) -> Label | None:
    """None if it lies outside."""
    if label.role == "point":
        return label if frame.intersects(label.shape) else None
    shape = label.shape.intersection(frame).buffer(0)
    return label._replace(shape=shape.normalize()) if shape.area else None
