"""Examines blocks of scenes with one loaded model.

Reading, inference and tracing are stages with threads of their own, so the device waits for neither of the others.
Tiles flow through them in batches, with no pause between blocks or scenes.
"""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import NamedTuple

from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.common.process import core_count
from geoslide.engine.comparing import compared
from geoslide.engine.detector import Detector
from geoslide.engine.jobs import Onlooker
from geoslide.geometry.detections import TileResult
from geoslide.geometry.tiling import Window
from geoslide.models.model import Model
from geoslide.models.session import Candidates, Session
from geoslide.rasters import Pixels, Reader, Scene

log = logging.getLogger(__name__)
MOST_THREADS = 8  # of the reading and of the tracing stage


class Block(NamedTuple):
    """The unit of work: a few neighbouring tiles."""

    job: str
    scene: Scene
    windows: list[Window]
    earlier: tuple[Scene, ...] = ()
    onlooker: Onlooker | None = None


Outcome = list[TileResult] | GeoslideError
session_for = lru_cache(1)(Session)  # a script that detects scene after scene loads its model once


class Examiner:
    def __init__(self, model: Model, options: Options, cores: int | None = None) -> None:
        self.cores = cores or core_count()
        self.tile = options.tile_size[0]
        self.session = session_for(model, options.device, options.precision, self.cores)
        self.detector = Detector(model, self.session, options)
        self.description = self.session.description
        threads = min(self.cores, MOST_THREADS)
        self.reading = ThreadPoolExecutor(threads)
        self.inferring = ThreadPoolExecutor(self.session.callers)
        self.tracing = ThreadPoolExecutor(threads)
        self.most_batches = self.session.callers + (threads + 2 if self.session.on_gpu else 2)  # under way at once
        self.compares = bool(options.before)
        self.readers: deque[list[Reader]] = deque()  # of each scene, and of the earlier imagery under it

    def close(self) -> None:
        stages = (self.reading, self.inferring, self.tracing)
        for stage in stages:
            stage.shutdown(wait=False, cancel_futures=True)
        for stage in stages:
            stage.shutdown()
        while self.readers:
            self._close_oldest()
        if self.session.transformer:  # the session outlives this run
            self.session.transformer.forget()

    def _close_oldest(self) -> None:
        for reader in self.readers.popleft():
            reader.close()

    def examine(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """A scene that cannot be read is an outcome, so that the others carry on."""
        started: deque[tuple[Block, list[Future[TileResult]]]] = deque()
        under_way: deque[list[Future[TileResult]]] = deque()
        for block in blocks:
            try:
                readers = self._readers(block)
            except GeoslideError as error:
                yield block, error
                continue
            tasks = []
            size = self.detector.batch_size(block.scene.grid.window)
            for start in range(0, len(block.windows), size):
                if len(under_way) >= self.most_batches:
                    wait(under_way.popleft())
                under_way.append(self._start(readers, block.windows[start : start + size], block.onlooker))
                tasks += under_way[-1]
                while started and all(task.done() for task in started[0][1]):
                    yield self._finish(*started.popleft())
            started.append((block, tasks))
        while started:
            yield self._finish(*started.popleft())

    def _readers(self, block: Block) -> list[Reader]:
        if not self.readers or self.readers[-1][0].scene != block.scene:
            reader = Reader(block.scene, self.cores, self.tile, keeps_sample=True)
            self.readers.append([reader, *(Reader(scene, self.cores, self.tile) for scene in block.earlier)])
            if (doubt := reader.exposure.doubt) and block.scene.crs:
                log.warning("%s %s. The models need true colours, so expect little.", block.scene.name, doubt)
        return self.readers[-1]

    def _start(
        self, readers: list[Reader], windows: list[Window], onlooker: Onlooker | None
    ) -> list[Future[TileResult]]:
        reader, *earlier = readers
        whole = reader.grid.window
        tiles: list[Future[Pixels]] = [self.reading.submit(reader.read, window) for window in windows]
        seen: Future[list[Candidates | None]] = self.inferring.submit(
            lambda: self.detector.look([tile.result() for tile in tiles], whole)
        )

        def trace(k: int) -> TileResult:
            tile = tiles[k].result()
            if onlooker:
                onlooker(windows[k], tile)
            result = self.detector.result(seen.result()[k], tile, windows[k], whole)
            return compared(result, tile, reader.scene, earlier) if self.compares else result

        return [self.tracing.submit(trace, k) for k in range(len(windows))]

    def _finish(self, block: Block, tasks: list[Future[TileResult]]) -> tuple[Block, Outcome]:
        errors = [error for task in tasks if isinstance(error := task.exception(), GeoslideError)]
        while self.readers[0][0].scene != block.scene:
            self._close_oldest()
        return block, errors[0] if errors else [task.result() for task in tasks]
