"""A command's options as Processing parameters. Their types, defaults and help are the command's own."""

from __future__ import annotations

from typing import Any

from qgis import core

from .process import INSTALLED

LABELS = {
    "aoi": "Area of interest",
    "before": "Earlier imagery",
    "cell": "Side of the density grid's cells, in metres",
    "confidence": "Lowest confidence to keep",
    "crs": "CRS, if the imagery has none",
    "dem": "Elevation model",
    "exposed": "Roads, rivers and villages",
    "from": "Model to start from",
    "layers": "Density and exposure",
    "mask": "Cloud or other ground to leave out",
    "overwrite": "Replace outputs that exist",
    "truth": "Mapped landslides",
    "within": "Count what lies within this many metres",
}
RASTERS = ("before", "dem", "imagery")
VECTORS = ("aoi", "truth")
MODELS = ("model", "from")  # each is a choice among the shipped ones, and a file that outranks it
OUTPUTS = ("report", "probability", "layers")
NUMBERS = {
    "float": core.QgsProcessingParameterNumber.Type.Double,
    "integer": core.QgsProcessingParameterNumber.Type.Integer,
}
ANY_SHAPES = core.QgsProcessing.SourceType.TypeVectorAnyGeometry


def key_of(name: str) -> str:
    return name.upper().replace("-", "_")


def parameter_for(name: str, option: dict[str, Any], is_advanced: bool) -> Any:
    """The label ends with the option, as geoslide's messages use that. But an output's label names its layer."""
    label = LABELS.get(name, name.replace("-", " ").capitalize())
    parameter = of_its_kind(name, option, key_of(name), label if name in OUTPUTS else f"{label} (--{name})")
    parameter.setHelp(option["help"])
    return advanced(parameter) if is_advanced else parameter


def of_its_kind(name: str, option: dict[str, Any], key: str, label: str) -> Any:
    default = option["default"]
    if name in RASTERS:
        return core.QgsProcessingParameterRasterLayer(key, label, optional=True)
    if name in VECTORS:
        return core.QgsProcessingParameterFeatureSource(key, label, [ANY_SHAPES], optional=name != "truth")
    if name in MODELS:
        shipped = INSTALLED["models"]
        return core.QgsProcessingParameterEnum(key, label, shipped, False, shipped[0], usesStaticStrings=True)
    if name == "mask":
        return core.QgsProcessingParameterFile(key, label, optional=True)
    if name == "exposed":
        return core.QgsProcessingParameterMultipleLayers(key, label, ANY_SHAPES, optional=True)
    if name == "report":
        return core.QgsProcessingParameterFileDestination(key, label, "HTML files (*.html)", None, True, False)
    if name == "probability":
        return core.QgsProcessingParameterRasterDestination(key, label, optional=True, createByDefault=False)
    if name == "layers":
        return core.QgsProcessingParameterVectorDestination(key, label, optional=True)
    if option["type"] == "boolean":
        return core.QgsProcessingParameterBoolean(key, label, False)
    if option["type"] in NUMBERS:
        return core.QgsProcessingParameterNumber(key, label, NUMBERS[option["type"]], default, default is None)
    if option["choices"]:
        return core.QgsProcessingParameterEnum(key, label, option["choices"], False, default, usesStaticStrings=True)
    return core.QgsProcessingParameterString(key, label, default, optional=True)


def advanced(parameter: Any) -> Any:
    parameter.setFlags(parameter.flags() | core.QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter
