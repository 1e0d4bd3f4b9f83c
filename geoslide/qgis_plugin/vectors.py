"""Vector layers, selections and extents as files that geoslide reads."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

READ_ALIKE = (".gpkg", ".shp", ".geojson")  # by QGIS and by geoslide


def file_of(layer: Any) -> str:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or ""


def temporary(name: str, suffix: str) -> str:
    return QgsProcessingUtils.generateTempFilename(re.sub(r"[^\w -]", "_", name) + suffix)


def vector_path(layer: Any) -> str:
    """Its own file, if that holds just what QGIS shows; or else a copy."""
    is_plain = layer.providerType() == "ogr" and re.fullmatch(r"[^|]*(\|layername=[^|]*)?", layer.source())
    is_as_stored = not layer.isModified() and layer.crs() == layer.dataProvider().crs()
    if not (is_plain and is_as_stored and file_of(layer).lower().endswith(READ_ALIKE)):
        return saved(layer, temporary(layer.name(), ".gpkg"))
    if layer.source().lower().endswith(".gpkg") and "|" not in layer.source():  # QGIS shows its first layer
        first = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(layer.source())[0]
        return f"{layer.source()}|layername={first.name()}"
    return layer.source()


def saved(layer: Any, path: str) -> str:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = "landslides" if layer.fields().lookupField("confidence") >= 0 else ""
    options.layerOptions = ["FID=geoslide_row"]  # the layer's own `fid` may repeat, or be empty
    error, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, layer.transformContext(), options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise QgsProcessingException(f"Cannot save {layer.name()} as {path}: {message}")
    return path


def layer_of(shape: QgsGeometry, crs: Any) -> QgsVectorLayer:
    layer = QgsVectorLayer("Polygon", "area", "memory")
    layer.setCrs(crs)
    feature = QgsFeature()
    feature.setGeometry(shape)
    layer.dataProvider().addFeatures([feature])
    layer.updateExtents()
    return layer
