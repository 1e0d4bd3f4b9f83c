"""Run by the system's Python: opens layers in QGIS, draws each over its raster, and prints what it saw."""

import json
import os
import sys

from qgis.core import QgsApplication, QgsMapRendererSequentialJob, QgsMapSettings, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], False)
application.initQgis()
facts = []
for scene, source, picture in json.loads(sys.argv[1]):
    raster = QgsRasterLayer(scene)
    layer = QgsVectorLayer(source, "layer", "ogr")
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(raster.crs())
    settings.setOutputSize(QSize(raster.width(), raster.height()))
    settings.setExtent(raster.extent())
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(picture)
    facts.append(
        {
            "valid": layer.isValid(),
            "crs": layer.crs().authid(),
            "count": layer.featureCount(),
            "aliases": layer.attributeAliases(),
            "renderer": layer.renderer().type() if layer.renderer() else None,
        }
    )
print(json.dumps(facts), flush=True)
os._exit(0)  # QGIS may crash as it unloads
