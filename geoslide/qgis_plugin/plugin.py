"""What the plugin adds to QGIS: a Processing provider, a panel and a menu."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider, QgsSettings
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFileDialog, QMenu

from .algorithms import ALGORITHMS
from .process import SETTING


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geoslide"

    def name(self) -> str:
        return "geoslide"

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg", "geojson", "shp", "kml", "kmz"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface  # None under qgis_process
        self.panel: Any = None

    def initProcessing(self) -> None:
        self.provider = Provider()
        QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        import processing

        from .panel import ReviewPanel

        self.initProcessing()
        self.panel = ReviewPanel(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.panel.hide()
        self.menu = QMenu("geoslide")
        self.menu.addAction("Detect landslides…", lambda: processing.execAlgorithmDialog("geoslide:detect"))
        self.menu.addAction("Review", lambda: self.panel.setUserVisible(True))
        self.menu.addAction("Make a report…", lambda: processing.execAlgorithmDialog("geoslide:report"))
        self.menu.addSeparator()
        self.menu.addAction("Locate geoslide…", self.locate)
        self.iface.pluginMenu().addMenu(self.menu)

    def locate(self) -> None:
        title = "The program geoslide, in the folder bin or Scripts of its environment"
        path, _ = QFileDialog.getOpenFileName(self.iface.mainWindow(), title)
        if path:
            QgsSettings().setValue(SETTING, path)

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self.provider)
        if self.panel:
            self.panel.close()
            self.iface.removeDockWidget(self.panel)
            self.iface.pluginMenu().removeAction(self.menu.menuAction())
            self.panel.deleteLater()
