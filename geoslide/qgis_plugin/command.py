"""A geoslide command as a Processing algorithm."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, ClassVar

from qgis import core

from . import process
from .parameters import MODELS, NUMBERS, OUTPUTS, RASTERS, VECTORS, advanced, key_of, parameter_for
from .rendering import Rendering
from .vectors import layer_of, vector_path

REMEMBERED = "geoslide/parameters"  # the layer property that holds those of the run that made it
STOPPED: dict[str, Path] = {}  # by command, the record of a run that did not finish, if its output was temporary


class Styler(core.QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without the style that is stored with it."""

    alive: ClassVar[list[Styler]] = []  # QGIS owns each, and would lose its Python half

    def __init__(self, parameters: dict[str, Any]) -> None:
        super().__init__()
        self.parameters = parameters
        self.alive.append(self)

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.setCustomProperty(REMEMBERED, json.dumps(self.parameters))
        layer.triggerRepaint()


class Command(core.QgsProcessingAlgorithm):
    """Its name is its class's. Besides the command's options, each has an INPUT and an OUTPUT."""

    title = ""
    main: tuple[str, ...] = ()  # options
    others: tuple[str, ...] = ()  # under Advanced Parameters
    defaults: ClassVar[dict[str, Any]] = {}  # where they are not the command's
    output_option = "output"
    record = ".progress"  # ends the name of the file from which it carries on

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return self.title

    def shortHelpString(self) -> str:
        return self.__doc__ or ""

    def createInstance(self) -> Command:
        return type(self)()

    def ends(self) -> list[Any]:
        """The parameters INPUT and OUTPUT, and any others of its own."""
        raise NotImplementedError

    def inputs(self) -> list[str]:
        """The command's arguments."""
        raise NotImplementedError

    def results(self, printed: str) -> dict[str, Any]:
        """Besides the paths of its outputs."""
        return {}

    def initAlgorithm(self, config: Any = None) -> None:
        options = process.INSTALLED["commands"][self.name()]
        self.options = {name: options[name] for name in (*self.main, *self.others)}
        for parameter in self.ends():
            self.addParameter(parameter)
        for name, option in self.options.items():
            option = option | {"default": self.defaults.get(name, option["default"])}
            self.addParameter(parameter_for(name, option, name in self.others))
            if name in MODELS:
                own = core.QgsProcessingParameterFile(
                    "MODEL_FILE", "Or your own model", extension="onnx", optional=True
                )
                self.addParameter(own)
            if name == "aoi":
                self.addParameter(core.QgsProcessingParameterExtent("EXTENT", "Or an extent", optional=True))
        label = "Metres a pixel at which to render a tile or WMS layer"
        self.addParameter(
            advanced(core.QgsProcessingParameterNumber("RENDER", label, NUMBERS["float"], 1, False, 0.01))
        )

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        """Layers belong to the main thread, which this runs in."""
        self.given = parameters
        self.context = context
        self.renderings: list[Rendering] = []
        self.outputs: dict[str, str] = {}
        self.refusal = None
        try:
            self.area = self.area_of_interest()
            options = [f"--{name}={value}" for name in self.options for value in self.values_of(name)]
            flags = [f"--{name}" for name in self.options if self.is_switched_on(name)]
            self.arguments = [*options, *flags, "--", *self.inputs()]
        except core.QgsProcessingException as refusal:
            self.refusal = refusal  # raised from here, QGIS would not show it
        return True

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        if self.refusal:
            raise self.refusal
        for rendering in self.renderings:
            rendering.write(feedback)
        wanted = {name: key_of(name) for name in self.options if name in OUTPUTS and self.given.get(key_of(name))}
        wanted[self.output_option] = "OUTPUT"
        outputs = [f"--{name}={self.output(key, context)}" for name, key in wanted.items()]
        self.carry_on()
        printed = process.run([self.name(), "--for-program", *outputs, *self.arguments], feedback)
        return self.outputs | self.results(printed)

    def carry_on(self) -> None:
        """A temporary output has a new name each time, so the work that a cancelled run kept is moved beside it."""
        record = Path(self.outputs["OUTPUT"] + self.record)
        stopped = STOPPED.pop(self.name(), None)
        if Path(core.QgsProcessingUtils.tempFolder()) in record.parents:
            if stopped and stopped.exists() and not stopped.with_suffix("").exists():
                stopped.replace(record)
            STOPPED[self.name()] = record

    def is_switched_on(self, name: str) -> bool:
        return self.options[name]["type"] == "boolean" and self.parameterAsBool(self.given, key_of(name), self.context)

    def values_of(self, name: str) -> list[str]:
        key = key_of(name)
        if self.options[name]["type"] == "boolean" or name in OUTPUTS:
            return []
        if name in MODELS and self.given.get("MODEL_FILE"):
            return [self.parameterAsFile(self.given, "MODEL_FILE", self.context)]
        if name == "aoi":
            return [] if self.area is None else [vector_path(self.area)]
        if self.given.get(key, self.parameterDefinition(key).defaultValue()) in (None, "", []):
            return []
        if name in RASTERS:
            return [self.raster(self.parameterAsRasterLayer(self.given, key, self.context))]
        if name in VECTORS:
            return [vector_path(self.features(key))]
        if name == "exposed":
            return [vector_path(layer) for layer in self.parameterAsLayerList(self.given, key, self.context)]
        return [self.parameterAsString(self.given, key, self.context)]

    def output(self, key: str, context: Any) -> str:
        """Only the context of the algorithm's own thread keeps what is to be loaded."""
        if isinstance(self.parameterDefinition(key), core.QgsProcessingParameterFileDestination):
            self.outputs[key] = self.parameterAsFileOutput(self.given, key, context)
        else:
            self.outputs[key] = self.parameterAsOutputLayer(self.given, key, context)
        self.style(self.outputs[key], context)
        return self.outputs[key]

    def style(self, source: str, context: Any) -> None:
        if context.willLoadLayerOnCompletion(source):
            plain = {name: value for name, value in self.given.items() if isinstance(value, (str, int, float))}
            context.layerToLoadOnCompletionDetails(source).setPostProcessor(Styler(plain))

    def features(self, key: str) -> Any:
        """The layer, or a copy of the features that were chosen from it. None if there is none."""
        layer = self.parameterAsVectorLayer(self.given, key, self.context)
        chosen = self.given.get(key)
        if not isinstance(chosen, core.QgsProcessingFeatureSourceDefinition):
            return layer
        source = self.parameterAsSource(self.given, key, self.context)
        source.setInvalidGeometryCheck(core.QgsFeatureRequest.InvalidGeometryCheck.GeometryNoCheck)
        copy = source.materialize(core.QgsFeatureRequest())
        copy.setName(source.sourceName())
        return copy

    def area_of_interest(self) -> Any:
        layer = self.features("AOI")
        if not self.given.get("EXTENT"):
            return layer
        if layer is not None:
            raise core.QgsProcessingException("Give an area of interest or an extent, not both.")
        crs = self.parameterAsExtentCrs(self.given, "EXTENT", self.context)
        shape = self.parameterAsExtentGeometry(self.given, "EXTENT", self.context, crs)
        return layer_of(shape.densifyByCount(20), crs)

    def raster(self, layer: Any) -> str:
        if layer.providerType() == "gdal":
            return layer.source()
        self.renderings.append(Rendering(layer, self.area, self.parameterAsDouble(self.given, "RENDER", self.context)))
        return str(self.renderings[-1].path)
