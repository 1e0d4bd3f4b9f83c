"""A product is the files of one scene, as their names and metadata tell it, before any raster is opened."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from lxml import etree

from geoslide.common.errors import GeoslideError, cause
from geoslide.rasters import gdal, vendors
from geoslide.rasters.vendors import MaskKind, Vendor


class MaskFile(NamedTuple):
    path: str
    kind: MaskKind


@dataclass(frozen=True)
class Product:
    path: str  # names it: its one image, its .SAFE, or else its folder and what its files' names share
    images: tuple[str, ...]  # one colour image, or red, green and blue
    orders: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # as a `Vendor`'s
    masks: tuple[MaskFile, ...] = ()
    date: str | None = None
    offset: float = 0  # to add to its values

    @classmethod
    def plain(cls, path: str) -> "Product":
        return cls(path, (path,))


def posix(path: str) -> str:
    return path.replace("\\", "/")


def member(path: str) -> tuple[Vendor, re.Match[str]] | None:
    """The vendor that a file's name is of, if any."""
    stem = PurePosixPath(posix(path)).stem
    matches = ((vendor, re.fullmatch(vendor.pattern, stem, re.IGNORECASE)) for vendor in vendors.VENDORS)
    return next(((vendor, match) for vendor, match in matches if match), None)


def products_among(files: Sequence[str]) -> tuple[list[Product], list[str]]:
    """The scenes that some rasters make, and the files that are neither imagery nor a mask in use."""
    families: dict[tuple[str, ...], dict[str, list[tuple[int, str]]]] = defaultdict(lambda: defaultdict(list))
    vendor_of: dict[tuple[str, ...], Vendor] = {}
    for file in files:
        if found := member(file):
            vendor, match = found
            fields = defaultdict(str, match.groupdict(""))
            folder = re.sub(r"/R\d\dm$", "", posix(file).rpartition("/")[0])
            key: tuple[str, ...] = (vendor.pattern, folder, fields["id"], fields["tail"])
            vendor_of[key] = vendor
            families[key][fields["part"].lower()].append((int(fields["metres"] or 0), file))
    products = []
    taken = set[str]()
    for key, parts in families.items():
        finest = {part: min(options)[1] for part, options in parts.items()}
        if product := product_of(vendor_of[key], finest, *key[1:]):
            products.append(product)
            taken.update(file for options in parts.values() for _, file in options)
    in_safe = bool(products) and [file for file in files if ".safe/" in posix(file).lower()]
    taken.update(in_safe or ())
    products += [Product.plain(file) for file in files if file not in taken and not vendors.LITTER.search(posix(file))]
    used = {path for product in products for path in (*product.images, *(mask.path for mask in product.masks))}
    return products, [file for file in files if file not in used]


def product_of(vendor: Vendor, parts: Mapping[str, str], folder: str, start: str, tail: str) -> Product | None:
    complete = (tuple(parts[part] for part in choice) for choice in vendor.colours if set(choice) <= set(parts))
    images = next((images for images in complete if len(images) == 1 or is_one_band(images[0])), None)
    if not images:
        return None
    masks = [MaskFile(parts[part], kind) for part, kind in vendor.masks.items() if part in parts]
    name = f"{start.rstrip('_. -')}{tail}"
    path = images[0] if len(images) == 1 else f"{folder}/{name}".rstrip("/")
    date = vendors.DATE.search(name) or vendors.DATE.search(folder.rpartition("/")[2])
    product = Product(path, images, vendor.orders, tuple(masks[:1]), "-".join(date.groups()) if date else None)
    safe = re.match(r".*\.safe(?=/)", posix(images[0]), re.IGNORECASE)
    return with_safe_metadata(product, safe[0]) if safe else product


def is_one_band(path: str) -> bool:
    """Sheets of a mosaic may be named B2, B3 and B4 too. What cannot be opened is reported when it is read."""
    try:
        with gdal.reading(path), gdal.open_dataset(path) as dataset:
            return dataset.count == 1
    except GeoslideError:
        return True


def with_safe_metadata(product: Product, safe: str) -> Product:
    texts = (gdal.read_bytes(f"{safe}/{name}") for name in vendors.SAFE_METADATA)
    text = next(filter(None, texts), b"<none/>")
    try:
        root = etree.fromstring(text, etree.XMLParser(resolve_entities=False))
        offsets = [float(element.text) for tag in vendors.SAFE_OFFSETS for element in root.iter(f"{{*}}{tag}")]
    except (etree.XMLSyntaxError, TypeError, ValueError) as error:
        raise GeoslideError(f"The metadata of {safe} is damaged ({cause(error)}). Download it again.") from None
    date = root.findtext(f".//{{*}}{vendors.SAFE_DATE}", "")[:10] or product.date
    has_offset = offsets and len(product.images) == 3  # the true-colour image has none; all bands have the same
    return replace(product, path=safe, date=date, offset=offsets[0] if has_offset else 0)
