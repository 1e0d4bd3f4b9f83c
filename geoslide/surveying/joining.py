"""One detection a landslide across scenes, by the merge that joins tiles.

Between scenes, that another saw the ground whole proves nothing, as it may be cloudy or older. So a piece yields only
to a matching detection.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from geoslide import boxes as box
from geoslide import geodesy, linking
from geoslide.detections import Detections, polygonal
from geoslide.inventory.placing import Placement
from geoslide.merging import EDGE, Sightings, merge

MISREGISTRATION = 4.0  # metres between two scenes
OUT_OF_REGISTER = 0.25  # a copy from such a scene wins only if it is four times as confident
LEAST_COPIES = 5  # to tell how two scenes lie to each other
ROWS_AT_ONCE = 30_000


def is_cut(found: Detections, ground: shapely.Geometry) -> np.ndarray:
    """By the edge of the scene, or of its data."""
    shapely.prepare(ground)
    cut = ~shapely.covers(ground, box.polygons(box.grown(found.boxes, EDGE)))
    shapely.destroy_prepared(ground)
    return cut


def join_scenes(
    found: Detections, owner: np.ndarray, cut: np.ndarray, grounds: np.ndarray, placement: Placement
) -> np.ndarray:
    """Mends `found`, which is in its scenes' pixels and in their order, and returns the rows that stay."""
    numbers = np.arange(len(grounds))
    centres = shapely.points([(scene.grid.width / 2, scene.grid.height / 2) for scene in placement.scenes])
    lon, lat = shapely.get_coordinates(placement.on_map(centres, numbers, geodesy.WGS84)).T
    # Mercator keeps shapes and north at any latitude. Its seam goes on the far side of the Earth.
    plane = f"+proj=merc +datum=WGS84 +lon_0={geodesy.mean_longitude(lon):.0f}"
    metre, pixel = 1 / np.cos(np.radians(lat)), np.array([scene.resolution for scene in placement.scenes])
    shift, reach = MISREGISTRATION * metre, (MISREGISTRATION + EDGE * pixel) * metre
    views = shapely.make_valid(placement.on_map(shapely.segmentize(grounds, 500), numbers, plane), method="structure")

    parts = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(found) + 1, ROWS_AT_ONCE)]
    boxes = np.concatenate(
        [shapely.bounds(placement.on_map(box.polygons(found.boxes[part]), owner[part], plane)) for part in parts]
    )
    stays = np.ones(len(found), bool)
    a, b = neighbours(box.grown(boxes, reach[owner]), owner, len(grounds))
    trust = np.where(out_of_register(boxes, owner, a, b, shift), OUT_OF_REGISTER, 1)
    involved = np.union1d(a, b)
    batch = linking.batches(len(involved), np.searchsorted(involved, a), np.searchsorted(involved, b), ROWS_AT_ONCE)
    for rows in (involved[batch == number] for number in np.unique(batch)):
        own = owner[rows]
        outlines = shapely.to_wkb(polygonal(placement.on_map(shapely.from_wkb(found.outlines[rows]), own, plane)))
        flat = replace(found[rows], boxes=boxes[rows], outlines=outlines)
        merged, leader = merge(Sightings(flat, own, cut[rows], views, reach[own], shift[own], trust[own]))
        leads, adds = leader == np.arange(len(rows)), np.flatnonzero((leader >= 0) & (leader != np.arange(len(rows))))
        stays[rows], found.scores[rows[leads]] = leads, merged.scores

        # What changed goes back into its leader's pixels, where boxes are north up.
        native = found.boxes[rows]
        members = placement.on_map(box.polygons(native[adds]), own[adds], plane)
        native[adds] = shapely.bounds(placement.in_pixels(members, own[leader[adds]], plane))
        found.boxes[rows] = box.hulls(native, np.where(leader < 0, np.arange(len(rows)), leader))
        changed = merged.outlines != outlines[leads]
        shapes = placement.in_pixels(shapely.from_wkb(merged.outlines[changed]), own[leads][changed], plane)
        found.outlines[rows[leads][changed]] = shapely.to_wkb(polygonal(shapes))
    return np.flatnonzero(stays)


def out_of_register(
    boxes: np.ndarray, owner: np.ndarray, a: np.ndarray, b: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """The scenes whose landslides lie to one side of their copies in two or more other scenes, and in most of them."""
    same = box.iou(boxes[a], boxes[b]) > box.SAME
    a, b = np.concatenate((a[same], b[same])), np.concatenate((b[same], a[same]))
    apart = pd.DataFrame((boxes[a, :2] + boxes[a, 2:] - boxes[b, :2] - boxes[b, 2:]) / 2).groupby([owner[a], owner[b]])
    by_scene = apart.median()[apart.size() >= LEAST_COPIES].groupby(level=0)
    offsets, off = by_scene.median()[by_scene.size() >= 2], np.zeros(len(shift), bool)
    off[offsets.index] = np.hypot(*offsets.to_numpy().T) > shift[offsets.index] / 2
    return off


def neighbours(boxes: np.ndarray, owner: np.ndarray, scenes: int) -> list[np.ndarray]:
    """The pairs of rows from different scenes that touch. Scene by scene, which takes little memory."""
    rows: Sequence[np.ndarray] = [
        own for own in np.split(np.arange(len(owner)), owner.searchsorted(range(1, scenes))) if len(own)
    ]
    extents = np.reshape([(*boxes[own, :2].min(0), *boxes[own, 2:].max(0)) for own in rows], (-1, 4))
    links, (first, second) = [np.zeros((2, 0), int)], box.pairs(extents)
    for scene in np.unique(first):
        others = np.concatenate(
            [rows[k] for k in second[first.searchsorted(scene) : first.searchsorted(scene, "right")]]
        )
        others = others[box.areas(box.common(boxes[others], extents[scene])) > 0]
        a, b = box.touching(boxes[rows[scene]], boxes[others])
        links.append(np.stack((rows[scene][a], others[b])))
    return list(np.hstack(links))
