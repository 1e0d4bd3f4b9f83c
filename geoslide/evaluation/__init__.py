"""Scores of detections against an inventory."""
