"""What was delivered, the plan for reading it, and its pixels as north-up RGB uint8 windows with a mask."""

from geoslide.rasters.reader import Pixels, Reader
from geoslide.rasters.scene import Scene, open_scene, plan_scene

__all__ = ["Pixels", "Reader", "Scene", "open_scene", "plan_scene"]
