"""STAC items as products. Only the document itself is fetched, and no link in it is followed."""

import json
import logging
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import pystac

from geoslide.common.addresses import is_remote, name_of
from geoslide.common.errors import GeoslideError, cause
from geoslide.rasters import gdal, vendors
from geoslide.rasters.products import MaskFile, Product

log = logging.getLogger(__name__)
COLOURS = ("red", "green", "blue")


def read_items(path: str) -> list[Product]:
    """From an item or an item collection."""
    text = gdal.read_bytes(path)
    if text is None:
        raise GeoslideError(f"Cannot read {name_of(path)}, or it is over 256 MB. Check its path or address.")
    try:
        document = json.loads(text)
        if document["type"] not in ("Feature", "FeatureCollection"):
            raise ValueError(f"it is a {document['type']}")
        items = [pystac.Item.from_dict(each, migrate=False) for each in document.get("features", [document])]
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        pystac.STACError,
        pystac.STACTypeError,
    ) as error:
        raise GeoslideError(
            f"{name_of(path)} is not a STAC item or item collection ({cause(error)[:80]}). Give one, or a raster."
        ) from None
    if any(link.get("rel") == "next" for link in document.get("links", [])):
        log.warning("%s is one page of a search. Only its own %d items are mapped.", name_of(path), len(items))
    return [product_of(item, path) for item in items]


def product_of(item: pystac.Item, origin: str) -> Product:
    places = {key.lower(): located(asset.href, origin) for key, asset in item.assets.items()}
    at_hand = {key: path for key, path in places.items() if is_remote(path) or Path(path).exists()}
    assets = {key.lower(): asset.extra_fields for key, asset in item.assets.items() if key.lower() in at_hand}
    keys, order = colour_assets(assets)
    if not keys:
        raise GeoslideError(
            f"The item {item.id} has no red, green and blue assets at hand. Give one of colour imagery."
        )
    masks = [MaskFile(at_hand[key], kind) for key, kind in vendors.STAC_MASKS.items() if key in at_hand]
    taken = item.datetime or item.common_metadata.start_datetime
    return Product(
        path=located(item.id.replace(":", "_"), origin),
        images=tuple(at_hand[key] for key in keys),
        orders=order or vendors.BLUE_FIRST if keys == ("analytic",) else order,
        masks=tuple(masks[:1]),
        date=taken.date().isoformat() if taken else None,
        offset=offset_of(item, assets[keys[0]]) if len(keys) == 3 else 0,
    )


def located(href: str, origin: str) -> str:
    if is_remote(href):
        return href
    if origin.startswith("http"):
        return urljoin(origin, href)
    return (
        f"{origin.rpartition('/')[0]}/{href.removeprefix('./')}"
        if is_remote(origin)
        else str(Path(origin).parent / href)
    )


def common_names(asset: dict[str, Any]) -> list[str | None]:
    return [
        band.get("common_name") or band.get("eo:common_name")
        for band in asset.get("eo:bands") or asset.get("bands", [])
    ]


def colour_assets(assets: dict[str, dict[str, Any]]) -> tuple[tuple[str, ...], dict[int, tuple[int, ...]]]:
    """The keys of the assets to read, and the order of the bands if the item gives one."""
    names = {key: common_names(asset) for key, asset in assets.items()}
    one_each = tuple(next((key for key in names if names[key] == [colour]), "") for colour in COLOURS)
    in_one = [(key,) for key in names if set(COLOURS) <= set(names[key])]
    choices = (vendors.STAC_COLOURS[0], one_each, *vendors.STAC_COLOURS[1:], *in_one)
    keys = next((keys for keys in choices if set(keys) <= set(assets)), ())
    if keys not in in_one:
        return keys, {}
    bands = names[keys[0]]
    return keys, {len(bands): tuple(bands.index(colour) + 1 for colour in COLOURS)}


def offset_of(item: pystac.Item, asset: dict[str, Any]) -> float:
    """Earth Search states the offset even where it has already been applied."""
    if item.properties.get("earthsearch:boa_offset_applied"):
        return 0
    band = (asset.get("raster:bands") or [{}])[0]
    if band.get("scale"):
        return round(band.get("offset", 0) / band["scale"])
    return -1000 if str(item.properties.get("s2:processing_baseline", "")) >= "04.00" else 0
