"""Threads that decode a delivery, each with open files of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from geoslide.rasters import remote
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.stored import SEQUENTIAL_DRIVERS, StoredPixels

Result = TypeVar("Result")


class Decoders:
    def __init__(self, delivery: Delivery, threads: int) -> None:
        self.delivery = delivery
        self.settings = remote.settings()
        self.pool = ThreadPoolExecutor(1 if delivery.driver in SEQUENTIAL_DRIVERS else threads)
        self.opened: dict[tuple[int, int | None], StoredPixels] = {}  # by thread and overview

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        for stored in self.opened.values():
            stored.close()

    def submit(self, overview: int | None, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        """`work` is given its thread's `StoredPixels`, and then the arguments."""

        def run() -> Result:
            key = threading.get_ident(), overview
            stored = self.opened.setdefault(key, StoredPixels(self.delivery, overview, self.settings))
            return work(stored, *arguments)

        return self.pool.submit(run)
