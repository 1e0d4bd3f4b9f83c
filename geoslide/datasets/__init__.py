"""Labelled imagery as users have it, for training and evaluation."""

from geoslide.datasets.examples import Example, load_examples

__all__ = ["Example", "load_examples"]
