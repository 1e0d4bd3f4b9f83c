"""The review panel."""

from __future__ import annotations

import html
from functools import partial
from pathlib import Path
from typing import Any, Callable

from qgis import core, gui
from qgis.PyQt import QtWidgets as widgets
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QKeySequence

from .review import Review, is_temporary, make_lasting
from .tuning import AreaTool, Tuning
from .vectors import layer_of

CONTEXT = 3  # the view's side, against the landslide's
CONFIRM = (
    "Is every landslide in this area mapped, and every false alarm rejected?\n\n"
    "Any that is not mapped will be taught as plain ground. Any that you have not reviewed counts as a landslide."
)


class ReviewPanel(gui.QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__("Review landslides")
        self.setObjectName("geoslide_review")
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.review: Review | None = None
        self.highlight: Any = None
        self.shows_earlier = False
        self.area_tool = AreaTool(self.canvas)
        self.area_tool.drawn.connect(lambda shape: self.guarded(partial(self.tune, shape)))
        self.lay_out()
        self.landslides.layerChanged.connect(self.stop)
        self.closed.connect(self.stop)
        self.stop()

    def lay_out(self) -> None:
        self.landslides = layer_box(core.QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.imagery = layer_box(core.QgsMapLayerProxyModel.Filter.RasterLayer)
        self.earlier = layer_box(core.QgsMapLayerProxyModel.Filter.RasterLayer)
        self.earlier.setAllowEmptyLayer(True)
        self.least_sure = widgets.QCheckBox("Start with the least sure")
        self.status = widgets.QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.minutes = widgets.QDoubleSpinBox(minimum=0.1, maximum=1440, value=10, decimals=1, suffix=" minutes")
        self.keys = widgets.QWidget()
        grid = widgets.QGridLayout(self.keys)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.button("Keep", partial(self.decide, "kept"), "K"), 0, 0)
        grid.addWidget(self.button("Reject", partial(self.decide, "rejected"), "X"), 0, 1)
        grid.addWidget(self.button("Back", self.back, "B"), 1, 0)
        grid.addWidget(self.button("Flick", self.flick, "F"), 1, 1)
        self.tune_button = self.button("Fine-tune on an area…", self.draw_area)

        self.setWidget(widgets.QWidget())
        form = widgets.QFormLayout(self.widget())
        form.addRow("Landslides", self.landslides)
        form.addRow("Imagery", self.imagery)
        form.addRow("Earlier", self.earlier)
        for row in (self.least_sure, self.button("Start", self.start), self.status, self.keys):
            form.addRow(row)
        form.addRow("Train for", self.minutes)
        form.addRow(self.tune_button)

    def button(self, text: str, action: Callable[[], None], key: str = "") -> Any:
        button = widgets.QPushButton(f"{text} ({key})" if key else text)
        button.clicked.connect(lambda: self.guarded(action))
        if key:
            widgets.QShortcut(QKeySequence(key), button, button.click, autoRepeat=False)
        return button

    def guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except core.QgsProcessingException as error:
            self.tell(str(error), False)

    def tell(self, message: str, is_good: bool) -> None:
        bar = self.iface.messageBar()
        (bar.pushSuccess if is_good else bar.pushCritical)("geoslide", html.escape(message))

    def lasting_layer(self) -> Any:
        """A review of a temporary layer would be lost when QGIS closes."""
        layer = self.landslides.currentLayer()
        if layer is None:
            raise core.QgsProcessingException("There is no layer of landslides. Run Detect landslides first.")
        if is_temporary(layer):
            if layer.isModified():
                raise core.QgsProcessingException(f"Save the edits of {layer.name()} first.")
            title = "This layer is temporary. Save it for its review as"
            path, _ = widgets.QFileDialog.getSaveFileName(self, title, "landslides.gpkg", "GeoPackage (*.gpkg)")
            named = path if path.lower().endswith(".gpkg") else f"{path}.gpkg"
            if not path or Path(named).exists():
                raise core.QgsProcessingException("The layer is temporary. Save it under a new name to review it.")
            make_lasting(layer, named)
        return layer

    def start(self) -> None:
        self.review = Review(self.lasting_layer(), self.least_sure.isChecked())
        self.review.layer.committedFeaturesRemoved.connect(self.stop)  # a shapefile numbers its features again
        self.show_current()

    def stop(self) -> None:
        self.review = None
        self.show_current()

    def decide(self, verdict: str) -> None:
        if self.review:
            self.review.decide(verdict)
        self.show_current()

    def back(self) -> None:
        if self.review:
            self.review.back()
        self.show_current()

    def flick(self) -> None:
        """Shows the earlier image in the imagery's place, or the imagery again."""
        if self.earlier.currentLayer() in (None, self.imagery.currentLayer()):
            raise core.QgsProcessingException("Choose the imagery and the earlier image in the panel first.")
        self.shows_earlier = not self.shows_earlier
        for box, is_shown in ((self.earlier, self.shows_earlier), (self.imagery, not self.shows_earlier)):
            core.QgsProject.instance().layerTreeRoot().findLayer(box.currentLayer()).setItemVisibilityChecked(is_shown)

    def show_current(self) -> None:
        if self.shows_earlier and self.earlier.currentLayer() not in (None, self.imagery.currentLayer()):
            self.flick()
        if self.highlight is not None:
            self.canvas.scene().removeItem(self.highlight)
            self.highlight = None
        self.keys.setEnabled(self.review is not None)
        if self.review is None:
            self.status.setText("Choose a layer, and press Start.")
            return
        feature = self.review.current()
        self.status.setText(status_of(self.review, feature))
        if feature is not None:
            self.zoom_to(feature.geometry(), self.review.layer)

    def zoom_to(self, shape: Any, layer: Any) -> None:
        self.highlight = gui.QgsRubberBand(self.canvas, core.QgsWkbTypes.GeometryType.PolygonGeometry)
        self.highlight.setToGeometry(shape, layer)
        self.highlight.setFillColor(QColor(0, 0, 0, 0))
        self.highlight.setStrokeColor(QColor("white"))
        self.highlight.setWidth(2)
        extent = self.canvas.mapSettings().layerExtentToOutputExtent(layer, shape.boundingBox())
        extent.scale(CONTEXT)
        self.canvas.setExtent(extent)
        self.canvas.refresh()

    def draw_area(self) -> None:
        self.lasting_layer()
        if self.imagery.currentLayer() is None:
            raise core.QgsProcessingException("Choose the imagery in the panel first.")
        self.status.setText("Click the corners of an area that is completely mapped. Right-click to finish.")
        self.canvas.setMapTool(self.area_tool)

    def tune(self, shape: Any) -> None:
        answer = widgets.QMessageBox.question(self, "Fine-tune", CONFIRM)
        self.canvas.unsetMapTool(self.area_tool)
        if answer == widgets.QMessageBox.StandardButton.Yes:
            area = layer_of(shape, self.canvas.mapSettings().destinationCrs())
            imagery = self.imagery.currentLayer()
            self.tuning = Tuning(self.lasting_layer(), imagery, area, self.minutes.value(), self.tuned)
            self.tune_button.setEnabled(False)
            self.status.setText("Fine-tuning. Its progress shows in the status bar, where it can be cancelled.")

    def tuned(self, message: str, worked: bool) -> None:
        self.tune_button.setEnabled(True)
        self.status.setText(message)
        self.tell(message, worked)


def layer_box(kind: Any) -> Any:
    box = gui.QgsMapLayerComboBox()
    box.setFilters(kind)
    return box


def status_of(review: Review, feature: Any) -> str:
    totals = f"{review.count('kept'):,} kept, {review.count('rejected'):,} rejected."
    if feature is None:
        return f"That was the last. {totals}"
    facts = [f"{review.place + 1:,} of {len(review.order):,}"]
    for field, words in (("confidence", "confidence {:.2f}"), ("area_m2", "{:,.0f} m²")):
        if feature.fieldNameIndex(field) >= 0 and isinstance(feature[field], float):
            facts.append(words.format(feature[field]))
    facts += [feature["review"]] if feature["review"] else []
    return f"{', '.join(facts)}.\n{totals}"
