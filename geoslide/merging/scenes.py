"""One detection a landslide across scenes, by the merge that joins tiles.

Between scenes, that another saw the ground whole proves nothing, as it may be cloudy or older. So a piece yields only
to a matching detection.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from geoslide.geometry import boxes as box
from geoslide.geometry import linking, sweep
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import polygonal
from geoslide.geometry.sizes import UNKNOWN
from geoslide.merging.views import EDGE, Views, merge
from geoslide.rasters.placing import Placement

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
    """Mends `found`, which is in its scenes' pixels and in their order.

    Returns for each row the row that leads it: its own, that of the landslide that it joined, or -1 for a copy.
    """
    plane = placement.plane
    resolution = placement.resolution
    metre = 1 / np.cos(np.radians(placement.centres[:, 1])) if plane else placement.scale[:, 0] / resolution
    shift = MISREGISTRATION * metre
    reach = (MISREGISTRATION + EDGE * resolution) * metre
    grounds = shapely.make_valid(placement.areas_on_map(grounds, plane), method="structure")

    boxes = boxes_in_plane(found.boxes, owner, placement)
    a, b = neighbours(box.grown(boxes, reach[owner]), owner, len(grounds))
    trust = np.where(out_of_register(boxes, owner, a, b, shift), OUT_OF_REGISTER, 1)
    involved = np.union1d(a, b)
    batch = linking.batches(len(involved), involved.searchsorted(a), involved.searchsorted(b), ROWS_AT_ONCE)
    leaders = np.arange(len(found))
    for number in np.unique(batch):
        rows = involved[batch == number]
        scene = owner[rows]
        shapes = placement.on_map(shapely.from_wkb(found.outlines[rows]), scene, plane)
        in_plane = replace(found[rows], boxes=boxes[rows], outlines=shapely.to_wkb(polygonal(shapes)))
        merged, leader = merge(Views(in_plane, scene, cut[rows], grounds, reach[scene], shift[scene], trust[scene]))
        leaders[rows] = np.where(leader < 0, -1, rows[leader])

        # What changed goes back into its leader's pixels, where boxes are north up.
        leads = leaders[rows] == rows
        found.scores[rows[leads]] = merged.scores
        found.history[rows[leads]] = merged.history
        found.boxes[rows] = around_members(found.boxes[rows], scene, leader, placement)
        changed = merged.outlines != in_plane.outlines[leads]
        shapes = placement.in_pixels(shapely.from_wkb(merged.outlines[changed]), scene[leads][changed], plane)
        found.outlines[rows[leads][changed]] = shapely.to_wkb(polygonal(shapes))
        found.sizes[rows[leads][changed]] = UNKNOWN
    return leaders


def boxes_in_plane(boxes: np.ndarray, owner: np.ndarray, placement: Placement) -> np.ndarray:
    moved = np.empty_like(boxes)
    for start in range(0, len(boxes), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        moved[part] = shapely.bounds(placement.boxes_on_map(boxes[part], owner[part], placement.plane))
    return moved


def around_members(boxes: np.ndarray, owner: np.ndarray, leader: np.ndarray, placement: Placement) -> np.ndarray:
    """`boxes`, with each leader's grown around its members, which may come from other scenes."""
    rows = np.arange(len(boxes))
    leader = np.where(leader < 0, rows, leader)
    members = leader != rows
    in_plane = placement.boxes_on_map(boxes[members], owner[members], placement.plane)
    boxes[members] = shapely.bounds(placement.in_pixels(in_plane, owner[leader[members]], placement.plane))
    return box.hulls(boxes, leader)


def out_of_register(
    boxes: np.ndarray, owner: np.ndarray, a: np.ndarray, b: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """The scenes whose landslides lie to one side of their copies in two or more other scenes, and in most of them."""
    same = box.iou(boxes[a], boxes[b]) > box.SAME
    own = np.concatenate((a[same], b[same]))
    copy = np.concatenate((b[same], a[same]))
    offsets = pd.DataFrame(box.centres(boxes[own]) - box.centres(boxes[copy]))
    by_pair = offsets.groupby([owner[own], owner[copy]])
    by_scene = by_pair.median()[by_pair.size() >= LEAST_COPIES].groupby(level=0)
    typical = by_scene.median()[by_scene.size() >= 2]
    off = np.zeros(len(shift), bool)
    off[typical.index] = np.hypot(*typical.to_numpy().T) > shift[typical.index] / 2
    return off


def neighbours(boxes: np.ndarray, owner: np.ndarray, scenes: int) -> list[np.ndarray]:
    """The pairs of rows from different scenes that touch. Scene by scene, which takes little memory."""
    starts = owner.searchsorted(range(1, scenes))
    rows_of = [rows for rows in np.split(np.arange(len(owner)), starts) if len(rows)]
    extents = np.reshape([(*boxes[rows, :2].min(0), *boxes[rows, 2:].max(0)) for rows in rows_of], (-1, 4))
    earlier, later = sweep.pairs(extents)
    links = [np.zeros((2, 0), int)]
    for scene in np.unique(earlier):
        overlapping = later[earlier.searchsorted(scene) : earlier.searchsorted(scene, "right")]
        others = np.concatenate([rows_of[k] for k in overlapping])
        others = others[box.areas(box.common(boxes[others], extents[scene])) > 0]
        a, b = sweep.touching(boxes[rows_of[scene]], boxes[others])
        links.append(np.stack((rows_of[scene][a], others[b])))
    return list(np.hstack(links))
