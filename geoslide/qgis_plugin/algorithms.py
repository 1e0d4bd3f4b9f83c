"""The provider's algorithms. Each docstring is the help that QGIS shows."""

from __future__ import annotations

import json
from typing import Any, ClassVar

from qgis import core

from .command import Command
from .parameters import ANY_SHAPES
from .vectors import vector_path

READING = ("resolution", "bands", "crs", "mask")
DETECTING = ("geometry", "min-area", "keep-old", "min-slope", "thorough", "tiling", "tile", "overlap", "precision")
POLYGONS = core.QgsProcessing.SourceType.TypeVectorPolygon


class Detect(Command):
    """Maps the landslides in one image. If you cancel it, run it again to carry on."""

    title = "Detect landslides"
    main: tuple[str, ...] = ("aoi", "before", "dem", "confidence", "model", "overwrite", "report", "probability")
    others: tuple[str, ...] = (*READING, "pixel-size", *DETECTING, "device")
    defaults: ClassVar = {"geometry": "outline"}

    def ends(self) -> list[Any]:
        return [
            core.QgsProcessingParameterRasterLayer("INPUT", "Imagery"),
            core.QgsProcessingParameterVectorDestination("OUTPUT", "Landslides", POLYGONS),
        ]

    def inputs(self) -> list[str]:
        return [self.raster(self.parameterAsRasterLayer(self.given, "INPUT", self.context))]


class Survey(Detect):
    """Maps many images, or a folder of scenes and products, into one inventory. Run it again to add scenes."""

    title = "Survey many scenes"
    others = (*READING, *DETECTING, "device", "workers")

    def ends(self) -> list[Any]:
        rasters = core.QgsProcessing.SourceType.TypeRaster
        folder = core.QgsProcessingParameterFile.Behavior.Folder
        return [
            core.QgsProcessingParameterMultipleLayers("INPUT", "Imagery", rasters, optional=True),
            core.QgsProcessingParameterFile("FOLDER", "Or a folder", folder, optional=True),
            core.QgsProcessingParameterVectorDestination("OUTPUT", "Landslides", POLYGONS),
        ]

    def inputs(self) -> list[str]:
        scenes = [self.raster(layer) for layer in self.parameterAsLayerList(self.given, "INPUT", self.context)]
        folder = self.parameterAsFile(self.given, "FOLDER", self.context)
        if not scenes and not folder:
            raise core.QgsProcessingException("There is nothing to survey. Give imagery or a folder.")
        return [*scenes, folder] if folder else scenes


class Report(Command):
    """Makes a page with a density map and what was hit, from any inventory. Rejected landslides do not count."""

    title = "Make a report"
    main = ("imagery", "exposed", "within", "aoi", "before", "dem", "overwrite", "layers")
    others = ("cell", "bands", "crs")

    def ends(self) -> list[Any]:
        return [
            core.QgsProcessingParameterFeatureSource("INPUT", "Landslides", [ANY_SHAPES]),
            core.QgsProcessingParameterFileDestination("OUTPUT", "Report", "HTML files (*.html)"),
        ]

    def inputs(self) -> list[str]:
        return [vector_path(self.features("INPUT"))]

    def postProcessAlgorithm(self, context: Any, feedback: Any) -> dict[str, Any]:
        """Processing loads only the first layer of a GeoPackage."""
        package = self.outputs.get("LAYERS", "")
        if context.willLoadLayerOnCompletion(package) and self.given.get("EXPOSED"):
            details = core.QgsProcessingContext.LayerDetails("Exposed", context.project(), "EXPOSED")
            context.addLayerToLoadOnCompletion(f"{package}|layername=exposed", details)
            self.style(f"{package}|layername=exposed", context)
        return {}


class Evaluate(Command):
    """Scores detections against mapped landslides, and draws the hits, misses and false alarms."""

    title = "Score detections"
    main = ("truth", "aoi", "confidence", "overwrite")
    output_option = "matches"
    scores = ("hits", "misses", "false_alarms", "area_F1", "AP50")

    def ends(self) -> list[Any]:
        for name in self.scores:
            self.addOutput(core.QgsProcessingOutputNumber(name.upper(), name.replace("_", " ")))
        return [
            core.QgsProcessingParameterFeatureSource("INPUT", "Detections", [POLYGONS]),
            core.QgsProcessingParameterVectorDestination("OUTPUT", "Hits, misses and false alarms", POLYGONS),
        ]

    def inputs(self) -> list[str]:
        return [vector_path(self.features("INPUT"))]

    def results(self, printed: str) -> dict[str, Any]:
        scores = json.loads(printed)
        return {name.upper(): scores[name] for name in self.scores}


class Train(Detect):
    """Fine-tunes a model on your own mapping. Give the area in which every landslide is mapped."""

    title = "Fine-tune a model"
    main = ("truth", "aoi", "minutes", "from", "overwrite")
    others = (*READING, "device", "seed")
    defaults: ClassVar = {"minutes": 10}
    record = ".checkpoint"

    def ends(self) -> list[Any]:
        return [
            core.QgsProcessingParameterRasterLayer("INPUT", "Imagery"),
            core.QgsProcessingParameterFileDestination("OUTPUT", "Model", "ONNX models (*.onnx)"),
        ]


ALGORITHMS = (Detect, Survey, Report, Evaluate, Train)
