"""The QGIS plugin. It runs in QGIS's own Python, 3.9 or later, so it imports nothing else of geoslide."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import Plugin

    return Plugin(iface)
