"""Landslides on the map: their measures, files and styles."""
