"""Maps landslides in satellite and drone imagery. The functions load on first use, so that `--help` is quick."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from geoslide.errors import GeoslideError

if TYPE_CHECKING:
    from geoslide.detection import detect
    from geoslide.evaluation.run import evaluate
    from geoslide.surveying.run import survey
    from geoslide.training.run import train

# The libraries read these as they load, and worker processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["GeoslideError", "detect", "evaluate", "survey", "train"]
_HOMES = {"detect": "detection", "evaluate": "evaluation.run", "survey": "surveying.run", "train": "training.run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geoslide' has no attribute {name!r}")
    if name == "train" and not find_spec("torch"):
        raise GeoslideError('Training needs PyTorch. Install it with `pip install ".[train]"` in the geoslide folder.')
    return getattr(import_module(f"geoslide.{_HOMES[name]}"), name)
