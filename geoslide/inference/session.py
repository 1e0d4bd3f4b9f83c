"""Runs a model on tiles, on a GPU where one works and on the CPU otherwise."""

import io
import logging
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np
import onnxruntime as ort

from geoslide.errors import GeoslideError, cause
from geoslide.inference import devices
from geoslide.inference.cache import runnable
from geoslide.inference.model import LOGIT_STEP, Model

log = logging.getLogger(__name__)
GPU_BATCH_PIXELS = 4 * 1920**2
OUT_OF_MEMORY = ("failed to allocate", "out of memory", "alloc_failed", "bad_alloc", "available memory")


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
        self.options.intra_op_num_threads = cores or devices.core_count()
        self.options.enable_mem_pattern = False  # it would keep a buffer for each shape of tile
        self.options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the readers need the cores
        gpu = devices.gpu_index(device)
        if gpu is not None and precision != "int8":
            try:
                self._start_gpu(model, gpu, "fp16" if precision == "auto" else precision)
                return
            except Exception as error:  # ONNX Runtime's exceptions share no base class
                problem = (
                    f"There is an NVIDIA GPU, but CUDA did not start ({cause(error)}). To use it, {devices.INSTALL_GPU}"
                )
                if device != "auto":
                    raise GeoslideError(f"{problem}; or use --device cpu.") from None
                log.warning("%s.", problem)
        if precision == "auto":
            precision = "int8" if model.card.ranges else "fp32"
        if precision == "int8" and self.options.intra_op_num_threads > 1:
            # Two tiles at once keep the cores busier than one does. In float, that would take too much memory.
            self.turn = threading.Semaphore(2)
            self.options.intra_op_num_threads -= 1  # each caller is a thread too
        self.session = ort.InferenceSession(runnable(model, precision), self.options, ["CPUExecutionProvider"])
        self.description, self.batch_pixels = f"the CPU in {precision}", 0

    def _start_gpu(self, model: Model, index: int, precision: str) -> None:
        cuda = ("CUDAExecutionProvider", {"device_id": index, "cudnn_conv_algo_search": "HEURISTIC"})
        ort.set_default_logger_severity(4)
        with redirect_stdout(io.StringIO()):  # it prints its complaints
            ort.preload_dlls()
            self.session = ort.InferenceSession(
                runnable(model, precision), self.options, [cuda, "CPUExecutionProvider"]
            )
        if cuda[0] not in self.session.get_providers():
            raise RuntimeError("its libraries are missing")
        self.session.disable_fallback()
        self.description, self.batch_pixels = f"GPU {index} (CUDA) in {precision}", GPU_BATCH_PIXELS
        self.run([np.zeros((64, 64, 3), np.uint8)], 1)  # cuDNN loads only now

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
