"""Threads that decode a delivery, each with open files of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from geoslide.rasters import gdal, remote
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.kept import KeptBlocks
from geoslide.rasters.stored import SEQUENTIAL_DRIVERS, StoredPixels

Result = TypeVar("Result")


class Decoders:
    def __init__(self, delivery: Delivery, threads: int, keeps_sample: bool) -> None:
        self.delivery = delivery
        self.settings = remote.settings()
        self.kept = KeptBlocks(delivery, keeps_sample)
        count = 1 if delivery.driver in SEQUENTIAL_DRIVERS else threads
        self.pool = ThreadPoolExecutor(count, initializer=self._prepare_thread)
        self.opened: dict[tuple[int, int | None], StoredPixels] = {}  # by thread and overview

    def _prepare_thread(self) -> None:
        """GDAL's settings are the thread's own, and end with it."""
        gdal.environment(self.delivery.colours[0].path, self.settings).__enter__()

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        self.kept.forget()
        for stored in self.opened.values():
            stored.close()

    def submit(self, overview: int | None, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        """`work` is given its thread's `StoredPixels`, and then the arguments."""

        def run() -> Result:
            key = threading.get_ident(), overview
            if key not in self.opened:
                self.opened[key] = StoredPixels(self.delivery, overview, self.settings, self.kept)
            return work(self.opened[key], *arguments)

        return self.pool.submit(run)
