"""Runs a model on tiles, on a GPU where one works and on the CPU otherwise."""

import logging
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime as ort

from geoslide.common.errors import GeoslideError
from geoslide.common.process import core_count
from geoslide.models import devices
from geoslide.models.cache import cached
from geoslide.models.model import LOGIT_STEP, Model

log = logging.getLogger(__name__)
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
GPU_BATCH_PIXELS = 4 * 1920**2
OUT_OF_MEMORY = ("failed to allocate", "out of memory", "alloc_failed", "bad_alloc", "available memory")
CHECK_SIDE = 1920  # some faults of a GPU, such as a sum that overflows, show only on a full-size tile
CHECK_TOLERANCE = 0.1  # of the outline's logits, on average


class Candidates(NamedTuple):
    """What the network says of one tile, before any merging."""

    boxes: np.ndarray  # [N, 4]: x0, y0, x1, y1 in the tile's pixels
    scores: np.ndarray  # [N]
    classes: np.ndarray  # [N]
    outline: np.ndarray  # [H/4, W/4] logits: above zero is landslide


class Session:
    """Safe to share between threads, which take turns."""

    def __init__(self, model: Model, device: str = "auto", precision: str = "auto", cores: int | None = None) -> None:
        if precision == "int8" and not model.card.ranges:
            raise GeoslideError(f"{model.name} is not accurate enough in INT8 to offer it. Leave out --precision.")
        self.turn = threading.Semaphore()
        self.options = ort.SessionOptions()
        self.options.log_severity_level = 4
        self.options.intra_op_num_threads = cores or core_count()
        self.options.enable_mem_pattern = False  # it would keep a buffer for each shape of tile
        self.options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the readers need the cores
        gpu = devices.gpu_index(device)
        if gpu is not None and precision != "int8":
            try:
                self._start_gpu(model, gpu, "fp16" if precision == "auto" else precision)
                return
            except Exception as error:  # ONNX Runtime's exceptions share no base class
                problem = f"GPU {gpu} cannot be used: {devices.diagnosis(gpu, error)}"
                if device != "auto":
                    raise GeoslideError(f"{problem}; or use --device cpu.") from None
                log.warning("%s.", problem)
        if precision == "auto":
            precision = "int8" if model.card.ranges else "fp32"
        if precision == "int8" and self.options.intra_op_num_threads > 1:
            # Two tiles at once keep the cores busier than one does. In float, that would take too much memory.
            self.turn = threading.Semaphore(2)
            self.options.intra_op_num_threads -= 1  # each caller is a thread too
        self.session = ort.InferenceSession(runnable(model, precision), self.options, [CPU])
        self.description = f"the CPU in {precision}"
        self.batch_pixels = 0

    def _start_gpu(self, model: Model, index: int, precision: str) -> None:
        if find_spec("nvidia"):  # the libraries that pip installed
            ort.preload_dlls()
        providers = [(CUDA, {"device_id": index, "cudnn_conv_algo_search": "HEURISTIC"}), CPU]
        self.session = ort.InferenceSession(runnable(model, precision), self.options, providers, enable_fallback=False)
        if CUDA not in self.session.get_providers():
            raise RuntimeError("its libraries did not load")
        self.description = f"GPU {index} (CUDA) in {precision}"
        self.batch_pixels = GPU_BATCH_PIXELS
        self.check(model)

    def check(self, model: Model) -> None:
        """Raises an error unless this session sees in a test tile what the CPU does."""
        coarse = np.random.default_rng(0).integers(20, 220, (CHECK_SIDE // 24,) * 2 + (3,), np.uint8)
        tile = cv2.resize(coarse, (CHECK_SIDE, CHECK_SIDE), interpolation=cv2.INTER_LINEAR)
        seen = self.run([tile], 1)[0].outline

        def on_cpu() -> bytes:
            return Session(model, "cpu", "fp32").run([tile], 1)[0].outline.tobytes()

        expected = cached(f"check {model.digest}", on_cpu) if model.stored else on_cpu()
        if not np.abs(seen.ravel() - np.frombuffer(expected, np.float32)).mean() < CHECK_TOLERANCE:
            raise RuntimeError("its results differ from the CPU's; --precision fp32 may mend that")

    def run(self, tiles: Sequence[np.ndarray], threshold: float) -> list[Candidates]:
        """`tiles` are RGB uint8 [H, W, 3], all of one size, a multiple of 32."""
        pixels = tiles[0].size // 3
        count = max(1, self.batch_pixels // pixels)
        if len(tiles) > count:
            return [found for k in range(0, len(tiles), count) for found in self.run(tiles[k : k + count], threshold)]
        batch = np.stack(tiles) if len(tiles) > 1 else np.ascontiguousarray(tiles[0])[None]
        try:
            with self.turn:
                inputs = {"tiles": batch, "threshold": np.array(threshold, np.float32)}
                where, boxes, scores, outlines = self.session.run(None, inputs)
        except Exception as error:
            if not any(sign in str(error).lower() for sign in OUT_OF_MEMORY):  # only the text tells
                raise
            if len(tiles) == 1:
                raise GeoslideError("One tile does not fit in the device's memory. Give a smaller --tile.") from None
            self.batch_pixels = len(tiles) // 2 * pixels
            return self.run(tiles, threshold)
        rows = [where[:, 0] == k for k in range(len(tiles))]
        return [
            Candidates(boxes[own], scores[own].max(1), scores[own].argmax(1), outline[0] * np.float32(LOGIT_STEP))
            for own, outline in zip(rows, outlines)
        ]


def runnable(model: Model, precision: str) -> bytes:
    """The graph to run."""
    weight_limit = 63 if precision == "int8" and int8_saturates() else 127

    def derive() -> bytes:
        from geoslide.models import graphs

        return graphs.derive(model, precision, weight_limit)

    return cached(f"{model.digest} {precision} {weight_limit} {ort.__version__}", derive) if model.stored else derive()


def int8_saturates() -> bool:
    """Whether this CPU adds pairs of 8-bit products in 16 bits, as x86 without VNNI does. Weights then get 7 bits."""

    def probe() -> bytes:
        from geoslide.models import graphs

        return graphs.probe()

    session = ort.InferenceSession(cached("probe", probe), providers=[CPU])
    (sums,) = session.run(None, {"x": np.full((4, 64), 255, np.uint8)})
    return bool(sums[0, 0] != 64 * 255 * 127)
