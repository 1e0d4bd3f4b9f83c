"""Fine-tuning on a reviewed area, and detecting again with the result, in the background."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any, Callable

from qgis import core, gui
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from .algorithms import READING
from .command import REMEMBERED
from .parameters import OUTPUTS, key_of
from .process import INSTALLED
from .vectors import file_of


class AreaTool(gui.QgsMapTool):
    """A click for each corner, and a right click to finish."""

    drawn = pyqtSignal(core.QgsGeometry)

    def __init__(self, canvas: Any) -> None:
        super().__init__(canvas)
        self.band = gui.QgsRubberBand(canvas, core.QgsWkbTypes.GeometryType.PolygonGeometry)
        self.band.setColor(QColor(255, 255, 255, 50))
        self.band.setStrokeColor(QColor("white"))
        self.band.setWidth(2)

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.band.addPoint(event.mapPoint())
        elif self.band.asGeometry().area() > 0:
            self.drawn.emit(self.band.asGeometry())

    def deactivate(self) -> None:
        self.band.reset(core.QgsWkbTypes.GeometryType.PolygonGeometry)
        super().deactivate()


class Messages(core.QgsProcessingFeedback):
    error = "Fine-tuning was stopped."

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = error


class Tuning:
    """The model and the new layer go beside the reviewed file, under names that are free."""

    def __init__(self, reviewed: Any, imagery: Any, area: Any, minutes: float, done: Callable[[str, bool], None]):
        self.done = done
        self.area = area
        file = Path(file_of(reviewed))
        names = (file.with_name(f"{file.stem}_tuned_{number}.onnx") for number in itertools.count(1))
        self.model = next(name for name in names if not name.exists() and not name.with_suffix(".gpkg").exists())
        first_run = json.loads(reviewed.customProperty(REMEMBERED, "{}"))
        self.shared = {"INPUT": imagery}
        self.shared |= {key: first_run[key] for key in (*map(key_of, READING), "RENDER") if key in first_run}
        changed = {"CONFIDENCE", "OVERWRITE", *map(key_of, OUTPUTS)}
        self.detecting = {key: value for key, value in first_run.items() if key not in changed}
        if imagery.providerType() != "gdal" and not {"AOI", "EXTENT"} & self.detecting.keys():
            self.detecting["EXTENT"] = core.QgsReferencedRectangle(reviewed.extent(), reviewed.crs())
        training = {"TRUTH": reviewed, "AOI": area, "MINUTES": minutes}
        training |= {"FROM": first_run.get("MODEL", INSTALLED["models"][0]), "MODEL_FILE": first_run.get("MODEL_FILE")}
        self.start("train", training, self.model, self.detect)

    def start(self, name: str, parameters: dict[str, Any], output: Path, then: Callable[[], None]) -> None:
        self.context = core.QgsProcessingContext()
        self.context.setProject(core.QgsProject.instance())
        self.messages = Messages()
        algorithm = core.QgsApplication.processingRegistry().algorithmById(f"geoslide:{name}")
        parameters = parameters | self.shared | {"OUTPUT": str(output)}
        self.task = core.QgsProcessingAlgRunnerTask(algorithm, parameters, self.context, self.messages)
        self.task.executed.connect(lambda worked, _: then() if worked else self.done(self.messages.error, False))
        core.QgsApplication.taskManager().addTask(self.task)

    def detect(self) -> None:
        self.detecting["MODEL_FILE"] = str(self.model)
        self.start("detect", self.detecting, self.model.with_suffix(".gpkg"), self.load)

    def load(self) -> None:
        layer = core.QgsVectorLayer(f"{self.model.with_suffix('.gpkg')}|layername=landslides", self.model.stem)
        plain = {key: value for key, value in self.detecting.items() if key != "EXTENT" or isinstance(value, str)}
        layer.setCustomProperty(REMEMBERED, json.dumps(plain))
        core.QgsProject.instance().addMapLayer(layer, False)
        core.QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
        self.done(f"The tuned model, {self.model.name}, found {layer.featureCount():,} landslides.", True)
