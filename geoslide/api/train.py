"""`geoslide.train`. PyTorch loads only once it is called."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike, check_writable
from geoslide.common.options import Bands, Crs, Resolution
from geoslide.common.progress import Progress, reporting
from geoslide.training.options import TrainOptions
from geoslide.vectors.reading import Layer


def train(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    from_: PathLike | None = None,
    arch: str | None = None,
    attention: str | None = None,
    attention_at: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    truth: Layer | None = None,
    aoi: Layer | None = None,
    val: PathLike | None = None,
    hold_out: Sequence[str] = (),
    recipe: str = "default",
    teacher: PathLike | None = None,
    batch: int | None = None,
    seed: int = 0,
    compile: bool = False,
    resolution: Resolution | None = None,
    bands: Bands | None = None,
    crs: Crs | None = None,
    pixel_size: float | None = None,
    mask: PathLike | None = None,
    device: str = "auto",
    overwrite: bool = False,
    quiet: bool = True,
    progress: Progress | None = None,
) -> Path:
    """Trains a model, writes it to `output` and returns that path. The keywords are the command's options."""
    options = TrainOptions.among(locals())
    if not find_spec("torch"):
        raise GeoslideError('Training needs PyTorch. Install it with `pip install ".[train]"` in the geoslide folder.')
    from geoslide.training.run import run

    path = Path(output)
    check_writable(path, [".onnx"], overwrite)
    with reporting(progress, quiet) as report_progress:
        run([datasets] if isinstance(datasets, str | os.PathLike) else datasets, path, options, report_progress)
    return path
