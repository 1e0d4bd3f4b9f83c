"""Labelled imagery as users have it, for training and evaluation."""

from geoslide.datasets.examples import Example, load_examples, to_judge_on

__all__ = ["Example", "load_examples", "to_judge_on"]
