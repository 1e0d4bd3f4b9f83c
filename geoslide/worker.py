"""Examines blocks of scenes with one loaded model. Reading and tracing overlap inference, across scenes too."""

import ctypes
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import cv2

from geoslide.detections import Finding
from geoslide.errors import GeoslideError
from geoslide.inference.detector import Detector
from geoslide.inference.devices import core_count
from geoslide.inference.model import Model
from geoslide.inference.session import Session
from geoslide.options import Options
from geoslide.scenes import Reader, Scene
from geoslide.tiling import Window

M_ARENA_MAX = -8


class Block(NamedTuple):
    """The unit of work: a few neighbouring tiles."""

    job: str
    scene: Scene
    windows: list[Window]


Outcome = list[Finding] | GeoslideError
session_for = lru_cache(1)(Session)  # a script that detects scene after scene loads its model once


class Worker:
    def __init__(self, model: Model, options: Options, cores: int | None = None) -> None:
        self.cores, self.tile = cores or core_count(), options.tile_size[0]
        if sys.platform == "linux":  # glibc gives each thread a heap, where its freed tiles lie unused by the others
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, self.cores // 4))
        self.session = session_for(model, options.device, options.precision, self.cores)
        self.detector = Detector(model, self.session, model.threshold(options.confidence), options.thorough)
        self.description = self.session.description
        self.threads = min(8, 2 + self.cores // 2)
        self.pool = ThreadPoolExecutor(self.threads)
        self.readers: deque[Reader] = deque()
        self.opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(0)  # its own pool would only compete with ours

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(self.opencv_threads)
        while self.readers:
            self.readers.pop().close()

    def examine(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """In the order given. A scene that cannot be read is an outcome, so that the others carry on."""
        running: deque[tuple[Block, list[Future[list[Finding]]]]] = deque()
        for block in blocks:
            try:
                running.append((block, self._start(block)))
            except GeoslideError as error:
                yield block, error
            while running and sum(len(tasks) for _, tasks in running) - len(running[0][1]) > self.threads:
                yield self._finish(*running.popleft())
        while running:
            yield self._finish(*running.popleft())

    def _start(self, block: Block) -> list[Future[list[Finding]]]:
        if not self.readers or self.readers[-1].scene != block.scene:
            self.readers.append(Reader(block.scene, self.cores, self.tile))
        reader, windows = self.readers[-1], block.windows
        count = max(1, self.session.batch_pixels // (windows[0].width * windows[0].height))
        return [self.pool.submit(self._batch, reader, windows[k : k + count]) for k in range(0, len(windows), count)]

    def _batch(self, reader: Reader, windows: Sequence[Window]) -> list[Finding]:
        return self.detector.examine(windows, [reader.read(window) for window in windows])

    def _finish(self, block: Block, tasks: list[Future[list[Finding]]]) -> tuple[Block, Outcome]:
        errors = [error for task in tasks if isinstance(error := task.exception(), GeoslideError)]
        while self.readers[0].scene != block.scene:
            self.readers.popleft().close()
        return block, errors[0] if errors else [finding for task in tasks for finding in task.result()]
