"""Examines blocks of scenes with one loaded model. Reading and tracing overlap inference, across scenes too."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.common.process import core_count
from geoslide.engine.detector import Detector
from geoslide.geometry.detections import TileResult
from geoslide.geometry.tiling import Window
from geoslide.models.model import Model
from geoslide.models.session import Session
from geoslide.rasters import Reader, Scene

log = logging.getLogger(__name__)


class Block(NamedTuple):
    """The unit of work: a few neighbouring tiles."""

    job: str
    scene: Scene
    windows: list[Window]


Outcome = list[TileResult] | GeoslideError
session_for = lru_cache(1)(Session)  # a script that detects scene after scene loads its model once


class Examiner:
    def __init__(self, model: Model, options: Options, cores: int | None = None) -> None:
        self.cores = cores or core_count()
        self.tile = options.tile_size[0]
        self.session = session_for(model, options.device, options.precision, self.cores)
        self.detector = Detector(model, self.session, options)
        self.description = self.session.description
        self.threads = min(8, 2 + self.cores // 2)
        self.pool = ThreadPoolExecutor(self.threads)
        self.readers: deque[Reader] = deque()

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        while self.readers:
            self.readers.pop().close()

    def examine(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """In the order given. A scene that cannot be read is an outcome, so that the others carry on."""
        running: deque[tuple[Block, list[Future[list[TileResult]]]]] = deque()
        for block in blocks:
            try:
                running.append((block, self._start(block)))
            except GeoslideError as error:
                yield block, error
            while running and sum(len(tasks) for _, tasks in running) - len(running[0][1]) > self.threads:
                yield self._finish(*running.popleft())
        while running:
            yield self._finish(*running.popleft())

    def _start(self, block: Block) -> list[Future[list[TileResult]]]:
        if not self.readers or self.readers[-1].scene != block.scene:
            self.readers.append(Reader(block.scene, self.cores, self.tile))
            if (doubt := self.readers[-1].exposure.doubt) and block.scene.crs:
                log.warning("%s %s. The models need true colours, so expect little.", block.scene.name, doubt)
        reader = self.readers[-1]
        windows = block.windows
        count = max(1, self.session.batch_pixels // (windows[0].width * windows[0].height))
        return [self.pool.submit(self._batch, reader, windows[k : k + count]) for k in range(0, len(windows), count)]

    def _batch(self, reader: Reader, windows: Sequence[Window]) -> list[TileResult]:
        return self.detector.examine(windows, [reader.read(window) for window in windows])

    def _finish(self, block: Block, tasks: list[Future[list[TileResult]]]) -> tuple[Block, Outcome]:
        errors = [error for task in tasks if isinstance(error := task.exception(), GeoslideError)]
        while self.readers[0].scene != block.scene:
            self.readers.popleft().close()
        if errors:
            return block, errors[0]
        return block, [result for task in tasks for result in task.result()]
