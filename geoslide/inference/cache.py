"""The user's cache of derived graphs. With it, a run neither derives a graph nor imports the code that does."""

import hashlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import onnxruntime as ort
import platformdirs

from geoslide.errors import GeoslideError
from geoslide.files import replacing
from geoslide.inference.model import Model


def runnable(model: Model, precision: str) -> bytes:
    weight_limit = 63 if precision == "int8" and int8_saturates() else 127
    key = f"{model.digest} {precision} {weight_limit}" if model.stored else None
    return cached(key, "derive", model, precision, weight_limit)


def int8_saturates() -> bool:
    """Whether this CPU adds pairs of 8-bit products in 16 bits, as x86 without VNNI does. Weights then get 7 bits."""
    session = ort.InferenceSession(cached("probe", "probe"), providers=["CPUExecutionProvider"])
    return bool(session.run(None, {"x": np.full((4, 64), 255, np.uint8)})[0][0, 0] != 64 * 255 * 127)


def cached(key: str | None, function: str, *arguments: object) -> bytes:
    """The result of a function of `graphs`, kept until the code that derives it changes."""
    code = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("graphs.py", "int8.py", "builder.py"))
    name = hashlib.sha256(f"{key} {ort.__version__}".encode() + code).hexdigest()[:24]
    path = platformdirs.user_cache_path("geoslide") / f"{name}.onnx"
    with suppress(OSError):
        return path.read_bytes()
    data: bytes = getattr(import_module("geoslide.inference.graphs"), function)(*arguments)
    if key:
        with suppress(OSError, GeoslideError):  # a read-only home only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as staged:
                staged.write_bytes(data)
    return data
