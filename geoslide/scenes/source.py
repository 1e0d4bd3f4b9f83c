"""The stored pixels of a raster, and which of them hold data."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import MaskFlags

from geoslide.scenes import gdal
from geoslide.scenes.collar import BLACK, flat_areas
from geoslide.tiling import Window


@dataclass(frozen=True)
class Source:
    path: str
    bands: tuple[int, ...]
    alpha: int | None
    dtype: str

    def read(self, dataset: gdal.Dataset, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """[H, W, 3] values as stored, and a mask that is 255 where there is data, or None if that is everywhere."""
        masks, flags = [], dataset.mask_flag_enums[self.bands[0] - 1]
        if MaskFlags.per_dataset in flags and not {MaskFlags.alpha, MaskFlags.nodata} & set(flags):
            masks.append(dataset.read_masks(self.bands[0], window=gdal.ranges(window)) == 0)
        if self.alpha:
            masks.append(gdal.read(dataset, (self.alpha,), window)[..., 0] == 0)
        if any(mask.all() for mask in masks):  # nothing to decode
            return np.zeros((*masks[0].shape, 3), self.dtype), np.zeros(masks[0].shape, np.uint8)
        values, nodata = gdal.read(dataset, self.bands, window), dataset.nodatavals[self.bands[0] - 1]
        masks += blank_8bit(values, nodata) if self.dtype == "uint8" else blank_deep(values, nodata)
        masks = [mask for mask in masks if mask.any()]
        return values, (~np.logical_or.reduce(masks)).view(np.uint8) * np.uint8(255) if masks else None


def blank_8bit(values: np.ndarray, nodata: float | None) -> list[np.ndarray]:
    """Real pixels often equal the nodata value in a band or two, and in specks of shadow or glare in all three."""
    ranges = [BLACK] + ([(int(nodata), int(nodata), 3)] if nodata is not None and 0 <= nodata <= 255 else [])
    return [flat_areas(values, *limits).view(bool) for limits in ranges]


def blank_deep(values: np.ndarray, nodata: float | None) -> list[np.ndarray]:
    red, green, blue = np.moveaxis(values, 2, 0)
    odd: np.ndarray | None
    if values.dtype.kind == "f":
        # Untagged fill values, such as -9999 and -3.4e38, lie far below any reflectance. NaN fails both tests.
        odd, collars = ~((values > -9998) & (values < 1e30)), [0]
    else:
        odd, collars = values <= -9999 if values.dtype.kind == "i" else None, [0, np.iinfo(values.dtype).max]
    if nodata:
        odd = (values == nodata) if odd is None else odd | (values == nodata)
    masks = [(red == level) & (green == level) & (blue == level) for level in collars if (red == level).any()]
    return masks if odd is None else [*masks, odd[..., 0] | odd[..., 1] | odd[..., 2]]
