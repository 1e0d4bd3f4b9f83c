"""Sets validation data aside by place, so that no ground is both trained and judged on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
import shapely

from geoslide.common.errors import GeoslideError
from geoslide.datasets import Example
from geoslide.geometry import geodesy, linking

SHARE = 0.2
Split = tuple[list[Example], list[Example]]


def split(examples: Sequence[Example]) -> Split:
    """Georeferenced ground is cut by a line. Of other pictures, the last fifth by name is set aside from each source,
    as chips of one place are named in a row."""
    training: list[Example] = []
    validation: list[Example] = []
    groups = defaultdict(list)
    for example in examples:
        groups[bool(example.scene.crs), example.source, bool(example.scene.crs or len(example.shapes))].append(example)
    placed = [example for (has_crs, *_), group in groups.items() if has_crs for example in group]
    for (has_crs, *_), group in groups.items():
        if not has_crs and len(group) == 1:
            more, held = cut_by_line(group)
            training = training + more
            validation = validation + held
        elif not has_crs:
            group.sort(key=lambda example: example.scene.delivery.path)
            cut = len(group) - max(1, round(len(group) * SHARE))
            training = training + group[:cut]
            validation = validation + group[cut:]
    for region in regions(placed):
        more, held = cut_by_line(region)
        training = training + more
        validation = validation + held
    if not all(any(len(example.shapes) for example in side) for side in (training, validation)):
        raise GeoslideError("There are too few landslides to set some aside for validation. Map more, or give --val.")
    return training, validation


def regions(examples: Sequence[Example]) -> list[list[Example]]:
    """Scenes within about 10 km of each other, directly or through others."""
    if not examples:
        return []
    grounds = [on_map(example.ground, example, geodesy.WGS84) for example in examples]
    a, b = shapely.STRtree(grounds).query(grounds, "dwithin", 0.1)
    region = linking.components(len(examples), a, b)
    return [list(compress(examples, region == number)) for number in np.unique(region)]


def on_map(shape: shapely.Geometry, example: Example, crs: str) -> shapely.Geometry:
    shapes = np.array([geodesy.placed(shape, example.scene.grid.transform)])
    return geodesy.reprojected(shapes, example.scene.crs or crs, crs)[0]


def cut_by_line(examples: list[Example]) -> Split:
    """Across the longer side, with a fifth of the landslides beyond it."""
    crs = examples[0].scene.crs or ""
    grounds = np.array([on_map(example.ground, example, crs) for example in examples])
    centres = [on_map(shapely.multipoints(shapely.centroid(e.shapes)), e, crs) for e in examples if len(e.shapes)]
    extent = shapely.total_bounds(grounds)
    axis = int(np.argmax(extent[2:] - extent[:2]))
    points = shapely.get_coordinates(centres or grounds)
    line = np.quantile(points[:, axis], 1 - SHARE) if len(points) > 1 else np.inf
    sides: Split = [], []
    for example, ground in zip(examples, grounds):
        low, high = ground.bounds[axis::2]
        if not low < line < high:
            sides[int(line <= low)].append(example)
            continue
        limits = np.add(ground.bounds, np.array([-1, -1, 1, 1]) * (high - low) / 100)
        limits[axis] = line
        beyond = geodesy.reprojected(np.array([shapely.box(*limits)]), crs, example.scene.crs or crs)[0]
        beyond = geodesy.placed(beyond, ~example.scene.grid.transform)
        for side, area in zip(sides, (example.ground.difference(beyond), example.ground.intersection(beyond))):
            side += [example.within(area)] if area.area else []
    return sides
