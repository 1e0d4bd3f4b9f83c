"""What is known of each vendor's deliveries. It is all data: products.py and stac.py apply it."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class MaskKind(NamedTuple):
    """Ground is cloud, cloud shadow or snow where any of `bands` holds one of `values`, or by default is not zero."""

    bands: tuple[int, ...] = (1,)
    values: tuple[int, ...] = ()


# Not 2, 5 or 7 (dark, bare and unclassified ground), which is what fresh scars are called.
SCL = MaskKind(values=(3, 8, 9, 10, 11))
UDM2 = MaskKind(bands=(2, 3, 6))  # not its haze, which can be seen through
UDM = MaskKind(values=tuple(value for value in range(256) if value & 2))
MAXAR_CLOUDS = MaskKind(values=(2, 3))


class Vendor(NamedTuple):
    """The files of one scene have the same `id` and `tail` in their names, and differ in `part`."""

    pattern: str  # of a file's name, less its suffix; `metres` is its pixel size, of which the finest is taken
    colours: tuple[tuple[str, ...], ...]  # parts to use, best first: one colour image, or red, green and blue
    orders: Mapping[int, tuple[int, ...]] = {}  # red, green and blue in a colour image of so many bands
    masks: Mapping[str, MaskKind] = {}  # best first


BLUE_FIRST = {4: (3, 2, 1), 8: (6, 4, 2)}
VENDORS = (
    Vendor(  # PlanetScope and SkySat
        r"(?P<id>.+?)_(?:3[AB]_|BGRN_)?(?:Analytic(?:MS)?(?:_DN)?_(?=udm))?"
        r"(?P<part>Analytic(?:MS)?(?:_SR)?|SR|Visual|udm2?)(?:_8b)?(?:_harmonized)?(?:_clip)?",
        (("analyticms_sr",), ("analytic_sr",), ("sr",), ("analyticms",), ("analytic",), ("visual",)),
        BLUE_FIRST,
        {"udm2": UDM2, "udm": UDM},
    ),
    Vendor(  # Maxar ARD
        r"(?P<id>.+)-(?P<part>visual|ms|pan|clouds|cloud-shadows|water|[a-z]+-(?:flare|saturation))",
        (("visual",), ("ms",)),
        {4: (3, 2, 1), 8: (5, 3, 2)},
        {"clouds": MAXAR_CLOUDS},
    ),
    Vendor(r"(?P<id>IMG_PNEO.*)_(?P<part>RGB|NED|PAN|P)(?P<tail>_R\d+C\d+)", (("rgb",),)),  # Pleiades Neo
    Vendor(r"(?P<id>IMG_(?:PHR|SPOT)[^_]*)_(?P<part>P?MS)(?P<tail>[_-].*)", (("pms",), ("ms",)), {4: (1, 2, 3)}),
    Vendor(r"(?P<id>L[ET]0[457]_.*)_(?P<part>B\d+)", (("b3", "b2", "b1"),)),  # Landsat 4 to 7
    Vendor(  # Sentinel-2, Landsat 8 and 9, and any folder of band files
        r"(?P<id>(?:.*[_. -])?)(?P<part>B\d\d?|B8A|red|green|blue|nir|TCI|BOA|SCL|AOT|WVP)"
        r"(?:_(?P<metres>\d\d)m?)?(?P<tail>[_. -].*)?",
        (("b04", "b03", "b02"), ("b4", "b3", "b2"), ("red", "green", "blue"), ("boa",), ("tci",)),
        {11: (4, 3, 2), 12: (4, 3, 2)},
        {"scl": SCL},
    ),
)
# Previews and masks, which are never scenes.
LITTER = re.compile(
    r"[_.-](udm2?|thumb|thumbnail|browse|quicklook|preview)(_clip)?\.\w+$|/(preview|icon)_[^/]*$|\.safe/.*(qi_data|-ql\.)",
    re.IGNORECASE,
)
DATE = re.compile(r"(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])(?:\d{6,7})?(?!\d)")  # as in all their names

# A Sentinel-2 product's own metadata, and the elements in it that give the date and what was added to its values.
SAFE_METADATA = ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml")
SAFE_DATE = "PRODUCT_START_TIME"
SAFE_OFFSETS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")

# The keys of a STAC item's assets, in small letters and best first.
STAC_COLOURS = (("red", "green", "blue"), ("b04", "b03", "b02"), ("visual",), ("ortho_visual",), ("analytic",))
STAC_MASKS = {
    "scl": SCL,
    "scl_20m": SCL,
    "udm2": UDM2,
    "ortho_udm2": UDM2,
    "udm": UDM,
    "cloud-mask-raster": MAXAR_CLOUDS,
}
