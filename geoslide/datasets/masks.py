"""Labels as masks: binary, numbered, with a palette or in colour. A landslide is a connected patch of one value."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp

from geoslide.common.errors import GeoslideError
from geoslide.datasets.classes import is_background
from geoslide.datasets.labels import Label, Picture, ground_of, traced
from geoslide.rasters import gdal

IGNORED = -1
VOID = 255  # means "ignore" where it lies beside other labels
VOC_VOID = 0xE0E0C0  # the same, in Pascal VOC's colours


def read_values(path: Path) -> np.ndarray:
    """One number for each pixel: 0 for the background, IGNORED, or a label's value."""
    with gdal.reading(str(path)), gdal.open_dataset(str(path)) as dataset:
        bands = dataset.read()
        nodata = dataset.nodata if dataset.driver != "PNG" or dataset.colorinterp[0] != ColorInterp.palette else None
        has_alpha = dataset.colorinterp[-1] == ColorInterp.alpha
        lossy = dataset.driver == "JPEG"
    if has_alpha:
        shown = bands[-1] > bands[-1].max() // 2
        bands = bands[:-1] * shown if bands[:-1].any() else shown[None].view(np.uint8)
    unknown = ~(bands[0] >= 0)
    if nodata:
        unknown |= (bands == nodata).all(0)
    bands = bands[:3]
    bands[:, unknown] = 0
    brightest = bands.max(0)
    if lossy or is_smoothed(brightest):
        values = (brightest > brightest.max() / 2) & (brightest.max() > 40 * lossy)
    elif len(bands) == 3 and (bands != bands[0]).any():
        values = np.tensordot((1 << 16, 1 << 8, 1), bands.astype(int), 1)
    else:
        values = np.rint(bands[0]) if bands.dtype.kind == "f" else bands[0]
    values = values.astype(np.int32)
    values[unknown | (values == VOC_VOID)] = IGNORED
    return values


def label_values(values: np.ndarray) -> np.ndarray:
    """Those above zero, once each. Only the first pixel of each run is sorted."""
    line = values.ravel()
    firsts = np.append(line[:1], line[1:][line[1:] != line[:-1]])
    return np.unique(firsts[firsts > 0])


def is_smoothed(mask: np.ndarray) -> bool:
    """A mask that was resized or blurred has many values, few of which fill any ground."""
    between = (mask > 0) & (mask < mask.max())
    if len(np.unique(mask[between])) < 3:
        return False
    flat = (mask[:-1, :-1] == mask[1:, :-1]) & (mask[:-1, :-1] == mask[:-1, 1:])
    return bool(flat[between[:-1, :-1]].sum() < 0.25 * between.sum())


def voids_255(paths: Sequence[Path]) -> bool:
    """Whether 255 lies beside other labels in any mask of a set, and so means "ignore" in all of them."""
    for path in paths:
        present = label_values(read_values(path))
        if VOID in present and VOID - 1 not in present and present[0] < VOID:
            return True
    return False


def read_masks(
    image: Path, masks: Mapping[Path, str], objects: Path | None, kinds: Mapping[int, str], void: bool
) -> Picture:
    """`masks` gives each one's class, if its folder names one. A mask of `objects` tells touching landslides apart."""
    labels = []
    files = (*masks, *filter(None, [objects]))
    layers = {path: read_values(path) for path in files}
    if len({values.shape for values in layers.values()}) > 1:
        raise GeoslideError(f"The masks {' and '.join(map(str, files))} differ in size. Export them again.")
    for path, folder_class in masks.items():
        values = layers[path]
        if values.min() > 0 and values.min() != values.max() and values.min() not in kinds:
            raise GeoslideError(f"{path} has no 0 or black, so its background cannot be told. Give that the value 0.")
        ignored = (values == IGNORED) | (void & (values == VOID))
        background = [value for value, name in kinds.items() if is_background(name)]
        values = values * ~(ignored | np.isin(values, background))
        is_named = set(label_values(values).tolist()) <= set(kinds)  # or else its values only number the landslides
        labelled = values > 0
        keys = values[labelled] + 1j * layers[objects][labelled] if objects else values[labelled]
        pairs = np.unique(keys)
        patches = np.zeros(values.shape, np.int32)
        patches[labelled] = pairs.searchsorted(keys) + 1
        for number, (shape, patch) in enumerate(traced(patches), 1):
            kind = folder_class or (kinds[int(pairs[patch - 1].real)] if is_named else only_class(kinds))
            labels.append(Label(shape, kind, True, f"{path.name}, patch {number}"))
        if ignored.any():
            labels.append(Label(ground_of(ignored), "", True, path.name, "ignored"))
    height, width = layers[files[0]].shape
    return Picture(image, labels, (width, height), label_files=files)


def only_class(kinds: Mapping[int, str]) -> str:
    names = {name for name in kinds.values() if not is_background(name)}
    return names.pop() if len(names) == 1 else ""
