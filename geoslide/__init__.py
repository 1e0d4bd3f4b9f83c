"""Maps landslides in satellite and drone imagery. The functions load on first use, so that `--help` is quick."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from geoslide.common.errors import Cancelled, GeoslideError

if TYPE_CHECKING:
    from geoslide.api.detect import detect
    from geoslide.api.evaluate import evaluate
    from geoslide.api.report import report
    from geoslide.api.survey import survey
    from geoslide.api.train import train

# The libraries read these as they load, and worker processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__version__ = "0.2.0"
__all__ = ["Cancelled", "GeoslideError", "detect", "evaluate", "report", "survey", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'geoslide' has no attribute {name!r}")
    return getattr(import_module(f"geoslide.api.{name}"), name)
