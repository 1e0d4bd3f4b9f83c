"""The options that detect, survey and evaluate share, checked once."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from geoslide.common.errors import UsageError

Geometry = Literal["box", "outline"]
Tiling = Literal["overlap", "crosscut"]
Precision = Literal["auto", "fp32", "fp16", "int8"]
Resolution = float | str  # metres, or "native"
Bands = Sequence[int] | str  # red, green and blue, from 1
Crs = object  # whatever pyproj takes, such as "EPSG:32648"

GEOMETRIES = get_args(Geometry)
TILINGS = get_args(Tiling)
PRECISIONS = get_args(Precision)
TILE = 1920
OVERLAP = 300
WINDOWS_A_TILE = 6
MIN_SLOPE = 8.0
SMALLEST_TILE = 64
LARGEST_TILE = 8192


def require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(message)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    require(value in choices, f"--{name} is {value!r}: give one of {', '.join(choices)}.")


def check_device(device: str) -> None:
    require(
        bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", device)), f"--device is {device!r}: give auto, cpu, cuda or cuda:N."
    )


@dataclass(frozen=True)
class ReadOptions:
    """How to read a scene."""

    resolution: float | str | None = None
    bands: tuple[int, ...] | None = None
    crs: Any = None
    pixel_size: float | None = None
    mask: Any = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From a function's arguments, which may hold others too."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def __post_init__(self) -> None:
        if self.resolution not in (None, "native"):
            try:
                metres = float(str(self.resolution).removesuffix("m"))
            except ValueError:
                metres = math.nan
            require(0 < metres < math.inf, f"--resolution is {self.resolution!r}: give metres, such as 1.5, or native.")
            object.__setattr__(self, "resolution", metres)
        require(self.pixel_size is None or 0 < self.pixel_size < math.inf, "--pixel-size must be above 0, in metres.")
        if self.bands is not None:
            numbers = re.fullmatch(r"[(\[ ]*(\d+)[,; ]+(\d+)[,; ]+(\d+)[)\] ]*", str(self.bands))
            bands = tuple(map(int, numbers.groups())) if numbers else (0,)
            require(
                min(bands) > 0, f"--bands is {self.bands!r}: give the red, green and blue bands from 1, as in 3,2,1."
            )
            object.__setattr__(self, "bands", bands)


@dataclass(frozen=True)
class Options(ReadOptions):
    """See docs/reference.md. `model` is a name or a path, and `aoi` a path or a GeoDataFrame."""

    model: Any = "default"
    confidence: float | None = None
    geometry: str = "box"
    device: str = "auto"
    precision: str = "auto"
    tiling: str = "overlap"
    tile: int | None = None
    overlap: int | None = None
    thorough: bool = False
    aoi: Any = None
    min_area: float | None = None
    probability: Any = None
    before: Any = None
    keep_old: bool = False
    dem: Any = None
    min_slope: float = MIN_SLOPE

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("geometry", self.geometry, GEOMETRIES)
        check_choice("tiling", self.tiling, TILINGS)
        check_choice("precision", self.precision, PRECISIONS)
        check_device(self.device)
        require(
            self.precision != "int8" or "cuda" not in self.device,
            "--precision int8 runs on the CPU: leave out --device.",
        )
        require(
            0 < (0.5 if self.confidence is None else self.confidence) <= 1,
            "--confidence must be above 0, and 1 at most.",
        )
        require(0 <= (self.min_area or 0) < math.inf, "--min-area must be 0 or more, in square metres.")
        require(0 <= self.min_slope < 90, "--min-slope must be from 0 to 90 degrees.")
        require(bool(self.before) or not self.keep_old, "--keep-old needs --before.")
        require(bool(self.dem) or self.min_slope == MIN_SLOPE, "--min-slope needs --dem.")
        sized = self.tile is not None or self.overlap is not None
        require(
            not sized or self.tiling == "overlap", "--tiling crosscut has fixed sizes: leave out --tile and --overlap."
        )
        tile, overlap = self.tile_size
        require(SMALLEST_TILE <= tile <= LARGEST_TILE, f"--tile must be from {SMALLEST_TILE} to {LARGEST_TILE} pixels.")
        require(
            0 <= overlap <= tile * 3 // 4, f"--overlap must be from 0 to {tile * 3 // 4}, three quarters of the tile."
        )

    @property
    def keeps_masks(self) -> bool:
        return self.probability is not None

    @property
    def tile_size(self) -> tuple[int, int]:
        """Side and overlap."""
        return self._tile_size_or(TILE, OVERLAP)

    def _tile_size_or(self, usual_tile: int, usual_overlap: int) -> tuple[int, int]:
        """A small tile's default overlap shrinks with it."""
        tile = usual_tile if self.tile is None else self.tile
        overlap = min(usual_overlap, tile * 3 // 10) if self.overlap is None else self.overlap
        return tile, overlap

    def in_step_with(self, window: int | None) -> Self:
        """For a model that sees the ground in windows: by default tiles are made of whole ones, and share them."""
        if window is None or self.tiling == "crosscut":
            return self
        tile, overlap = self._tile_size_or(WINDOWS_A_TILE * window, window)
        return replace(self, tile=tile, overlap=overlap)
