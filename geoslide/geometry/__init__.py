"""Boxes, windows, shapes and geodesy. No I/O."""
