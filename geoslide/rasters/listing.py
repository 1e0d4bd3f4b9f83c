"""The products that folders, zips, files, STAC items and lists stand for."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from geoslide.common.addresses import name_of, parts_of, unsigned
from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import PathLike
from geoslide.rasters import gdal, vendors
from geoslide.rasters.finding import SUFFIXES, files_in, is_raster, members_of
from geoslide.rasters.products import Product, member, products_among

LISTS = (".txt", ".lst")
PICTURES = (".png", ".jpg", ".jpeg")
WORLD_FILES = (".pgw", ".jgw", ".wld", ".pngw", ".jpgw")


@dataclass
class Listing:
    products: list[Product] = field(default_factory=list)
    searched: set[str] = field(default_factory=set)  # the paths of those that were found in a folder, and not named
    left_out: list[str] = field(default_factory=list)  # rasters that are no colour imagery
    failed: dict[str, str] = field(default_factory=dict)  # by path, why it could not be listed

    def add(self, source: str) -> None:
        """A zip or an item that cannot be read costs only itself."""
        try:
            self._add(source)
        except GeoslideError as error:
            self.failed[source] = str(error)

    def _add(self, source: str) -> None:
        path = Path(source.removeprefix("/vsizip/") if source.lower().endswith(".zip") else source).absolute()
        suffix = PurePath(name_of(source)).suffix.lower()
        if suffix in (".json", ".geojson") or is_search(source, suffix):
            from geoslide.rasters.stac import read_items

            self.products += read_items(absolute(source))
        elif suffix == ".zip" and path.is_file():
            self._add_rasters(members_of(path))
        elif not gdal.is_local(source):
            self.products.append(Product.plain(source))
        elif path.is_dir() or path.name in (*vendors.SAFE_METADATA, "manifest.safe") or path.name.startswith("DIM_"):
            self._add_folder(path if path.is_dir() else path.parent)
        else:
            self.products.append(with_companions(path))

    def _add_folder(self, folder: Path) -> None:
        files = files_in(folder)
        before = len(self.products)
        self._add_rasters([str(file) for file in files])
        for file in files:
            if file.suffix.lower() == ".zip":
                self.add(str(file))
        if len(self.products) == before:
            for file in files:
                if (
                    file.suffix.lower() == ".json"
                    and b'"stac_version"' in (text := file.read_bytes())
                    and b'"Feature"' in text
                ):
                    self.add(str(file))

    def _add_rasters(self, files: list[str]) -> None:
        """A picture with no world file, beside a raster of its name, is a thumbnail."""
        stems = {file: os.path.splitext(file) for file in files}  # noqa: PTH122 (pathlib would spoil GDAL's paths)
        rasters = [file for file in files if is_raster(file)]
        originals = {stems[file][0] for file in rasters if stems[file][1].lower() not in PICTURES}
        originals -= {stem for stem, suffix in stems.values() if suffix.lower() in WORLD_FILES}
        thumbnails = {file for file in rasters if stems[file][1].lower() in PICTURES and stems[file][0] in originals}
        products, unused = products_among([file for file in rasters if file not in thumbnails])
        self.products += products
        self.searched.update(product.path for product in products)
        self.left_out += sorted({*unused, *thumbnails})


def is_search(source: str, suffix: str) -> bool:
    """An address of a STAC API has no suffix, but some rasters' addresses have none either."""
    if not source.startswith("http") or suffix in SUFFIXES:
        return False
    if re.search(r"/(items|search)\b", source):
        return True
    with suppress(GeoslideError), gdal.reading(source), gdal.open_dataset(source):
        return False
    return True


def with_companions(file: Path) -> Product:
    """A vendor's colour image comes with its mask, its date and the order of its bands."""
    found = member(str(file))
    if not found or not any((found[1]["part"].lower(),) == choice for choice in found[0].colours):
        return Product.plain(str(file))
    beside = [
        other for other in file.parent.glob(f"{glob.escape(found[1]['id'])}*") if other.suffix.lower() in SUFFIXES
    ]
    masks = [str(other) for other in beside if (own := member(str(other))) and own[1]["part"].lower() in found[0].masks]
    products, _ = products_among([str(file), *masks])
    return replace(products[0], path=str(file))


def list_scenes(sources: Sequence[PathLike]) -> Listing:
    """Each once, however it was reached."""
    listing = Listing()
    for source in (os.fspath(source) for source in sources):
        if gdal.is_local(source) and not Path(source).exists():
            raise GeoslideError(f"There is no file or folder {source}. Check the path.")
        for entry in lines(Path(source)) if gdal.is_local(source) and source.lower().endswith(LISTS) else [source]:
            listing.add(entry)
    by_place = {
        os.path.realpath(each.path) if gdal.is_local(each.path) else unsigned(each.path): each
        for each in listing.products
    }
    listing.products = list(by_place.values())
    if not listing.products and not listing.failed:
        raise GeoslideError(
            f"Found no scenes in {', '.join(map(str, sources))}. Give colour imagery, its band files or a STAC item."
        )
    return listing


def list_whole(source: PathLike) -> Listing:
    """For a caller that cannot carry on without a part."""
    listing = list_scenes([source])
    for failure in listing.failed.values():
        raise GeoslideError(failure)
    return listing


def one_product(source: PathLike) -> Product:
    listing = list_whole(source)
    if len(listing.products) > 1:
        raise GeoslideError(f"{source} holds {len(listing.products)} scenes. Name one, or use `geoslide survey`.")
    return listing.products[0]


def absolute(path: str) -> str:
    return str(Path(path).absolute()) if gdal.is_local(path) else path


def unique_names(paths: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """A name is the file's, with as many of its folders as it takes to be unique."""
    parts = [parts_of(path) for path in paths]
    names = [own[-1] for own in parts]
    for depth in range(2, max(map(len, parts)) + 1):
        counts = Counter([*names, *taken])
        names = ["/".join(own[-depth:]) if counts[name] > 1 else name for own, name in zip(parts, names)]
    seen = Counter(taken)  # addresses may differ in their queries alone
    for k, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[k] = f"{name} ({seen[name]})"
    return names


def lines(path: Path) -> list[str]:
    """Paths are relative to the list. Windows' "Copy as path" puts them in quotes."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise GeoslideError(f"Cannot read the list {path}: {cause(error)}. Check the path.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise GeoslideError(f"The list {path} is not UTF-8 text. Save it again as UTF-8.")
    entries = [line.strip().strip('"') for line in text.splitlines()]
    entries = [entry for entry in entries if entry and not entry.startswith("#")]
    return [str(path.parent / Path(entry).expanduser()) if gdal.is_local(entry) else entry for entry in entries]
