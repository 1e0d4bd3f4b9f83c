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
from geoslide.engine.comparing import compared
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
    earlier: tuple[Scene, ...] = ()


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
        self.compares = bool(options.before)
        self.readers: deque[list[Reader]] = deque()  # of each scene, and of the earlier imagery under it

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        while self.readers:
            self._close_oldest()

    def _close_oldest(self) -> None:
        for reader in self.readers.popleft():
            reader.close()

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
        if not self.readers or self.readers[-1][0].scene != block.scene:
            self.readers.append([Reader(scene, self.cores, self.tile) for scene in (block.scene, *block.earlier)])
            if (doubt := self.readers[-1][0].exposure.doubt) and block.scene.crs:
                log.warning("%s %s. The models need true colours, so expect little.", block.scene.name, doubt)
        readers = self.readers[-1]
        windows = block.windows
        count = max(1, self.session.batch_pixels // (windows[0].width * windows[0].height))
        return [self.pool.submit(self._batch, readers, windows[k : k + count]) for k in range(0, len(windows), count)]

    def _batch(self, readers: list[Reader], windows: Sequence[Window]) -> list[TileResult]:
        reader, *earlier = readers
        tiles = [reader.read(window) for window in windows]
        results = self.detector.examine(windows, tiles)
        if not self.compares:
            return results
        return [compared(result, tile, reader.scene, earlier) for result, tile in zip(results, tiles)]

    def _finish(self, block: Block, tasks: list[Future[list[TileResult]]]) -> tuple[Block, Outcome]:
        errors = [error for task in tasks if isinstance(error := task.exception(), GeoslideError)]
        while self.readers[0][0].scene != block.scene:
            self._close_oldest()
        if errors:
            return block, errors[0]
        return block, [result for task in tasks for result in task.result()]
