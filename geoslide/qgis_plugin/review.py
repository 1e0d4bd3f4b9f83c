"""Stepping through a layer's landslides, and writing the field `review`."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from qgis.core import QgsField, QgsMapLayer, QgsProcessingException, QgsProcessingUtils
from qgis.PyQt.QtCore import QVariant

from .vectors import file_of, saved

STYLE = "geoslide review"


class Review:
    """It starts at the first landslide that has no verdict."""

    def __init__(self, layer: Any, least_sure_first: bool) -> None:
        self.layer = layer
        add_field(layer)
        show_verdicts(layer)
        has_confidence = layer.fields().lookupField("confidence") >= 0
        confidence = {}
        self.verdicts = {}
        for feature in layer.getFeatures():
            if feature.hasGeometry():
                confidence[feature.id()] = (feature["confidence"] or 1) if has_confidence else 1
                self.verdicts[feature.id()] = feature["review"] or None
        self.order = sorted(confidence, key=confidence.__getitem__, reverse=not least_sure_first)
        self.place = self.first_without_verdict(0)

    def first_without_verdict(self, start: int) -> int:
        places = range(start, len(self.order))
        return next((place for place in places if not self.verdicts[self.order[place]]), len(self.order))

    def current(self) -> Any:
        """None at the end. Those that the user has deleted meanwhile are passed over."""
        while self.place < len(self.order):
            feature = self.layer.getFeature(self.order[self.place])
            if feature.isValid():
                return feature
            del self.verdicts[self.order.pop(self.place)]
        return None

    def decide(self, verdict: str) -> None:
        """It is saved at once; or, while the user is editing the layer, with those edits."""
        feature = self.current()
        if feature is None:
            return
        field = self.layer.fields().lookupField("review")
        if self.layer.isEditable():
            written = self.layer.changeAttributeValue(feature.id(), field, verdict)
        else:
            written = self.layer.startEditing() and self.layer.changeAttributeValue(feature.id(), field, verdict)
            written = written and self.layer.commitChanges()
        if not written:
            raise read_only(self.layer)
        self.verdicts[feature.id()] = verdict
        self.place = self.first_without_verdict(self.place + 1)

    def back(self) -> None:
        self.place = max(0, self.place - 1)

    def count(self, verdict: str) -> int:
        return list(self.verdicts.values()).count(verdict)


def read_only(layer: Any) -> QgsProcessingException:
    return QgsProcessingException(f"{layer.name()} cannot be written. Save it as a GeoPackage, and review that.")


def add_field(layer: Any) -> None:
    if layer.fields().lookupField("review") < 0:
        if not layer.dataProvider().addAttributes([QgsField("review", QVariant.String, len=16)]):
            raise read_only(layer)
        layer.updateFields()


def show_verdicts(layer: Any) -> None:
    """The layer's own style stays in its menu Styles."""
    if "'review'" not in layer.renderer().dump():
        layer.styleManager().addStyleFromLayer(STYLE)
        layer.styleManager().setCurrentStyle(STYLE)
        layer.loadNamedStyle(str(Path(__file__).with_name("landslides.qml")), QgsMapLayer.StyleCategory.Symbology)
        layer.triggerRepaint()


def is_temporary(layer: Any) -> bool:
    return layer.providerType() == "memory" or Path(QgsProcessingUtils.tempFolder()) in Path(file_of(layer)).parents


def make_lasting(layer: Any, path: str) -> None:
    """A GeoPackage is copied whole, with its coverage and styles."""
    source = file_of(layer)
    if not source.lower().endswith(".gpkg"):
        layer.setDataSource(saved(layer, path), layer.name(), "ogr")
        return
    try:
        with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(path)) as copy:
            original.backup(copy)
    except sqlite3.Error as error:
        raise QgsProcessingException(f"Cannot write {path}: {error}. Choose another name.") from None
    layer.setDataSource(layer.source().replace(source, path), layer.name(), "ogr")
