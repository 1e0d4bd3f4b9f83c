"""A raster layer that is no file, such as tiles or a WMS, as a temporary GeoTIFF."""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsDistanceArea,
    QgsPointXY,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterPipe,
)
from qgis.PyQt.QtCore import Qt

MARGIN = 200  # pixels around the area, so that a landslide on its edge is whole
MOST_PIXELS = 2e9


class Rendering:
    """Planned in the main thread, which owns the layer, and written in the algorithm's."""

    def __init__(self, layer: Any, area: Any, metres: float) -> None:
        if area is None:
            raise QgsProcessingException(f"{layer.name()} is no file. Give an extent or an area of interest to render.")
        self.name = layer.name()
        self.crs = layer.crs()
        self.transforms = layer.transformContext()
        extent = QgsCoordinateTransform(area.crs(), self.crs, self.transforms).transformBoundingBox(area.extent())
        step = metres / self.metres_a_unit(extent.center())
        self.extent = extent.buffered(MARGIN * step)
        self.size = (math.ceil(self.extent.width() / step), math.ceil(self.extent.height() / step))
        if math.prod(self.size) > MOST_PIXELS:
            raise QgsProcessingException("That is over two billion pixels to render. Give a smaller area.")
        self.pipe = QgsRasterPipe()
        self.pipe.set(layer.dataProvider().clone())
        # The same request gets the same file, so a run that was cancelled carries on.
        key = hashlib.sha256(f"{layer.source()} {self.extent.toString(8)} {self.size}".encode()).hexdigest()
        self.path = Path(QgsProcessingUtils.tempFolder(), f"rendered_{key[:12]}.tif")

    def metres_a_unit(self, middle: QgsPointXY) -> float:
        ruler = QgsDistanceArea()
        ruler.setSourceCrs(self.crs, self.transforms)
        ruler.setEllipsoid("WGS84")
        return 1000 * ruler.measureLine(middle, QgsPointXY(middle.x(), middle.y() + 0.001))

    def write(self, feedback: Any) -> None:
        if self.path.exists():
            return
        feedback.pushInfo(f"Rendering {self.name} as {self.size[0]:,} by {self.size[1]:,} pixels.")
        staged = self.path.with_suffix(".partial.tif")
        writer = QgsRasterFileWriter(str(staged))
        writer.setCreateOptions(["TILED=YES", "BIGTIFF=IF_SAFER", "COMPRESS=DEFLATE", "ZLEVEL=1"])
        news = QgsRasterBlockFeedback()
        news.progressChanged.connect(feedback.setProgress, Qt.ConnectionType.DirectConnection)
        feedback.canceled.connect(news.cancel, Qt.ConnectionType.DirectConnection)
        writer.writeRaster(self.pipe, *self.size, self.extent, self.crs, self.transforms, news)
        if feedback.isCanceled():
            raise QgsProcessingException("Stopped.")
        if news.errors() or not staged.exists():
            raise QgsProcessingException(f"Cannot render {self.name}. Check that it draws on the map, and run again.")
        staged.replace(self.path)
