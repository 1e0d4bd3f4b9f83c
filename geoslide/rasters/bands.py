"""Which bands are red, green and blue, and which one, if any, is a true alpha."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np
from rasterio.enums import ColorInterp

from geoslide.common.errors import GeoslideError, NotImagery
from geoslide.rasters import gdal

COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
NOT_VISIBLE = {"edge", "nir", "near", "infra", "infrared", "ir", "swir", "coastal", "ultra", "deep", "i"}
USUAL_ORDERS = (
    "Give them with --bands. Usual orders: 3,2,1 for blue first (4-band PlanetScope, Landsat 4 to 7), 1,2,3 for red "
    "first, 4,3,2 for Sentinel-2 and Landsat 8, 6,4,2 for 8-band PlanetScope, 5,3,2 for 8-band WorldView."
)


def true_alpha(dataset: gdal.Dataset) -> int | None:
    """Near infrared is often tagged as alpha. A true alpha is mostly opaque wherever it is not clear."""
    if ColorInterp.alpha not in dataset.colorinterp:
        return None
    band = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if NOT_VISIBLE & words(dataset.descriptions[band - 1]):
        return None
    for windows in gdal.sample_windows(dataset.width, dataset.height):
        values = np.concatenate([gdal.read(dataset, (band,), window).ravel() for window in windows])
        if len(values := values[values > 0]):
            return band if np.isin(values, (1, 255, 32767, 65535)).mean() > 0.5 else None
    return band


def words(description: str | None) -> set[str]:
    return set(re.findall(r"[a-z]+", (description or "").lower()))


def described(descriptions: Sequence[str | None]) -> tuple[int, ...] | None:
    """From colour names, or from Sentinel-2's and Landsat 8's band numbers where they can be told from others'."""
    names = [words(text) for text in descriptions]
    found = [
        [k for k, name in enumerate(names, 1) if (colour in name and not name & NOT_VISIBLE) or name == {colour[0]}]
        for colour in ("red", "green", "blue")
    ]
    if names and all(len(bands) == 1 for bands in found):
        return tuple(bands[0] for bands in found)
    matches = [re.search(r"(?<![a-z0-9])b0?(\d+a?)(?![a-z0-9])", (text or "").lower()) for text in descriptions]
    numbers = [match and match[1] for match in matches]
    # With a B1, the numbers may be Landsat 7's, whose red is B3, or only count the bands.
    if {"2", "3", "4"} <= set(numbers) and ("1" not in numbers or {"8a", "10", "11"} & set(numbers)):
        return tuple(numbers.index(number) + 1 for number in "432")
    return None


def source_names(dataset: gdal.Dataset) -> list[str]:
    """For a VRT that stacks band files, each band's file name."""
    if dataset.driver != "VRT":
        return []
    sources = [dataset.tags(band, ns="vrt_sources").get("source_0", "") for band in dataset.indexes]
    paths = [re.search(r">([^<]*)</SourceFilename>", source) for source in sources]
    return [PurePath(path[1]).stem if path else "" for path in paths]


def rgb_bands(
    dataset: gdal.Dataset,
    name: str,
    given: tuple[int, ...] | None,
    alpha: int | None,
    orders: Mapping[int, tuple[int, ...]],
) -> tuple[int, ...]:
    """`orders` are the vendor's, by the number of bands."""
    tags = dataset.colorinterp
    count = dataset.count
    if ColorInterp.palette in tags:
        raise NotImagery(
            f"{name} holds palette indices, not colours. If it is imagery, expand it with `gdal_translate -expand rgb`."
        )
    if count - bool(alpha) < 3:
        raise NotImagery(
            f"{name} has only {('no band', 'one band', 'two bands')[count - bool(alpha)]}, and the models need red, "
            "green and blue. It may be a hillshade, a DEM or a mask. If it is one band of several, give their folder."
        )
    if "complex" in dataset.dtypes[0]:
        raise NotImagery(f"{name} holds complex numbers, as radar does. Give optical imagery.")
    if given:
        if max(given) > count:
            raise GeoslideError(f"{name} has {count} bands, so there is no band {max(given)}. Correct --bands.")
        return given
    if bands := described(dataset.descriptions) or described(source_names(dataset)):
        return bands
    if count in orders and not (alpha and dataset.dtypes[0] == "uint8"):  # a vendor's visual product is red first
        return orders[count]
    # Writers tag bands 1 to 3 red, green and blue whatever they hold, but any other tagging is deliberate.
    if set(COLOURS) <= set(tags) and tags[:3] != COLOURS:
        return tuple(tags.index(colour) + 1 for colour in COLOURS)
    false_colour = any(words(text) & NOT_VISIBLE for text in dataset.descriptions[:3])
    colours = count - (alpha == count)
    if false_colour and colours == 3:
        raise GeoslideError(
            f"{name} is in false colour, by its bands' names. Give true colour, or choose with --bands."
        )
    if not false_colour and (colours == 3 or (colours == 4 and dataset.dtypes[0] == "uint8")):
        return 1, 2, 3
    raise GeoslideError(f"{name} does not say which of its {count} bands are red, green and blue. {USUAL_ORDERS}")
