"""Any raster as north-up RGB uint8 windows at the working resolution, with a mask and a transform."""

from geoslide.scenes.reader import Reader
from geoslide.scenes.scene import Scene, open_scene

__all__ = ["Reader", "Scene", "open_scene"]
