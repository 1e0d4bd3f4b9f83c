"""Detections as a GeoDataFrame; reading and writing vector files; QGIS styles; pictures."""
