"""Runs a model on tiles, on a GPU where one works and on the CPU otherwise."""

import copy
import logging
import threading
from collections.abc import Hashable, Sequence
from functools import partial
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
from geoslide.models.pinned import PinnedBuffer
from geoslide.models.windows import Transformer

log = logging.getLogger(__name__)
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
GPU_BATCH_PIXELS = 1920**2  # a default tile is work enough; smaller ones go together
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
    """Safe to share between threads, of which `callers` run at once."""

    def __init__(self, model: Model, device: str = "auto", precision: str = "auto", cores: int | None = None) -> None:
        if precision == "int8" and not model.card.ranges:
            raise GeoslideError(f"{model.name} is not accurate enough in INT8 to offer it. Leave out --precision.")
        self.transformer: Transformer | None = None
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
        self._start_cpu(model, precision, cores or core_count())

    def _start_cpu(self, model: Model, precision: str, cores: int) -> None:
        self.description = f"the CPU in {precision}"
        self.on_gpu = False
        self.batch_pixels = 0
        # Two tiles at once keep the cores busier than one does. In float, that would take too much memory.
        self.callers = min(cores, 2) if precision == "int8" else 1
        self.turn = threading.Semaphore(self.callers)
        part = "whole"
        if precision == "int8" and model.card.window:
            windows = ort.InferenceSession(runnable(model, precision, "transformer"), with_threads(1), [CPU])
            self.transformer = Transformer(windows, model.card.window, cores)
            part = "rest"
        self.session = ort.InferenceSession(runnable(model, precision, part), with_threads(cores), [CPU])

    def _start_gpu(self, model: Model, index: int, precision: str) -> None:
        if find_spec("nvidia"):  # the libraries that pip installed
            ort.preload_dlls()
        providers = [(CUDA, {"device_id": index, "cudnn_conv_algo_search": "HEURISTIC"}), CPU]
        graph = runnable(model, precision)
        self.load = partial(ort.InferenceSession, graph, with_threads(1), providers, enable_fallback=False)
        self.session = self.load()
        if CUDA not in self.session.get_providers():
            raise RuntimeError("its libraries did not load")
        self.description = f"GPU {index} (CUDA) in {precision}"
        self.on_gpu = True
        self.batch_pixels = GPU_BATCH_PIXELS
        self.callers = 2  # one's tiles are copied while the other's run
        self.turn = threading.Semaphore(self.callers)
        self.buffers = [PinnedBuffer(index) for _ in range(self.callers)]
        self.twins: dict[Hashable, Session] = {}
        self.twinning = threading.Lock()
        self.check(model)

    def for_shape(self, kind: Hashable) -> "Session":
        """cuDNN plans every convolution again when the shape changes, so on a GPU each kind has a copy of the graph."""
        if not self.on_gpu:
            return self
        with self.twinning:
            if kind not in self.twins:
                twin = copy.copy(self)
                twin.session = self.load() if self.twins else self.session
                self.twins[kind] = twin
            return self.twins[kind]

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
        try:
            with self.turn:
                run = self._run_on_gpu if self.on_gpu else self._run_on_cpu
                where, boxes, scores, outlines = run(tiles, np.array(threshold, np.float32))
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

    def _run_on_cpu(self, tiles: Sequence[np.ndarray], threshold: np.ndarray) -> Sequence[np.ndarray]:
        batch = np.stack(tiles) if len(tiles) > 1 else np.ascontiguousarray(tiles[0])[None]
        inputs = {"tiles": batch, "threshold": threshold}
        if self.transformer:
            inputs["features"] = np.stack([self.transformer.features(tile) for tile in tiles])
        return self.session.run(None, inputs)

    def _run_on_gpu(self, tiles: Sequence[np.ndarray], threshold: np.ndarray) -> Sequence[np.ndarray]:
        buffer = self.buffers.pop()
        try:
            binding = self.session.io_binding()
            binding.bind_cpu_input("tiles", np.stack(tiles, out=buffer.shaped((len(tiles), *tiles[0].shape))))
            binding.bind_cpu_input("threshold", threshold)
            for output in self.session.get_outputs():
                binding.bind_output(output.name)
            self.session.run_with_iobinding(binding)
            return binding.copy_outputs_to_cpu()
        finally:
            self.buffers.append(buffer)


def with_threads(count: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = count
    options.enable_mem_pattern = False  # it would keep a buffer for each shape of tile
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the readers need the cores
    return options


def runnable(model: Model, precision: str, part: str = "whole") -> bytes:
    """The graph to run: the whole, or in INT8 its `transformer` or the `rest`."""
    weight_limit = 63 if precision == "int8" and int8_saturates() else 127

    def derive() -> bytes:
        from geoslide.models import graphs

        return graphs.derive(model, precision, weight_limit, part)

    return (
        cached(f"{model.digest} {precision} {part} {weight_limit} {ort.__version__}", derive)
        if model.stored
        else derive()
    )


def int8_saturates() -> bool:
    """Whether this CPU adds pairs of 8-bit products in 16 bits, as x86 without VNNI does. Weights then get 7 bits."""

    def probe() -> bytes:
        from geoslide.models import graphs

        return graphs.probe()

    session = ort.InferenceSession(cached("probe", probe), providers=[CPU])
    (sums,) = session.run(None, {"x": np.full((4, 64), 255, np.uint8)})
    return bool(sums[0, 0] != 64 * 255 * 127)
