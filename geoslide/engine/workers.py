"""Spreads blocks over workers in other processes, and carries on when one is lost."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, Protocol

from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.common.process import core_count, tune, without_main
from geoslide.engine.examiner import Block, Examiner, Outcome
from geoslide.models.devices import gpu_count
from geoslide.models.model import Model

log = logging.getLogger(__name__)
TRIES = 3


class Worker(Protocol):
    """Another process, on this machine or another, where an `Examiner` can live."""

    lost: tuple[type[Exception], ...]  # what its futures raise when it dies

    def start(self) -> Future[str]:
        """Starts it anew, in place of any old one. The result says what it runs on."""

    def run(self, block: Block) -> Future[Outcome]: ...

    def close(self) -> None: ...


class WorkerSide:
    """A worker's own side. The model loads once."""

    def start(self, model: Model, options: Options, cores: int) -> str:
        tune(cores)
        self.examiner = Examiner(model, options, cores)
        return self.examiner.description

    def run(self, block: Block) -> Outcome:
        return next(self.examiner.examine([block]))[1]


class WorkerPool:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self.idle = deque[Worker]()
        self.busy: dict[Future[Any], tuple[Worker, Block | None]] = {
            worker.start(): (worker, None) for worker in workers
        }
        self.losses = Counter[object]()
        self.devices = set[str]()
        self.description = f"{len(workers)} worker{'s' * (len(workers) > 1)}"

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def examine(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """As `Examiner.examine`, but in any order. Only a worker that is up gets a block: none waits on a lost node."""
        blocks = iter(blocks)
        waiting = deque[Block]()
        while True:
            waiting.extend(islice(blocks, max(0, len(self.idle) + 1 - len(waiting))))
            while waiting and self.idle:
                worker = self.idle.popleft()
                block = waiting.popleft()
                self.busy[worker.run(block)] = worker, block
            if not waiting and not any(block for _, block in self.busy.values()):
                return
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                yield from self._collect(future, waiting)

    def _collect(self, future: Future[Any], waiting: deque[Block]) -> Iterator[tuple[Block, Outcome]]:
        worker, block = self.busy.pop(future)
        try:
            result = future.result()
        except worker.lost:
            yield from self._replace(worker, block, waiting)
            return
        self.idle.append(worker)
        if block:
            yield block, result
        elif result not in self.devices:
            self.devices.add(result)
            log.info("Workers run on %s.", result)

    def _replace(self, worker: Worker, block: Block | None, waiting: deque[Block]) -> Iterator[tuple[Block, Outcome]]:
        """Starts a lost worker again. A block that has stopped several in turn fails its scene."""
        culprit = (block.job, block.windows[0]) if block else worker
        self.losses[culprit] += 1
        if self.losses[culprit] < TRIES:
            waiting.extend([block] if block else [])
        elif block:
            advice = "If memory ran out, give fewer --workers."
            yield block, GeoslideError(f"{block.scene.name} stopped {TRIES} workers in turn. {advice}")
        else:
            raise GeoslideError(
                "The workers die as they start. Try fewer --workers, and see that each node has geoslide."
            )
        log.warning("A worker was lost. The others take over its block while it starts again.")
        self.busy[worker.start()] = worker, None


WORKER_SIDE = WorkerSide()  # of this process, if it is a worker


def in_worker(method: str, *arguments: Any) -> Any:
    return getattr(WORKER_SIDE, method)(*arguments)


def prepare_process(gpu: str | None) -> None:
    """Ctrl-C is the parent's to handle, and a worker ends with its parent, even one that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: os._exit(parent.join() or 1), daemon=True).start()  # type: ignore[func-returns-value]


class ProcessWorker:
    lost: tuple[type[Exception], ...] = (BrokenProcessPool,)

    def __init__(self, model: Model, options: Options, cores: int, gpu: str | None) -> None:
        self.arguments = (model, options, cores)
        self.gpu = gpu

    def start(self) -> Future[str]:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_process, (self.gpu,))
        with without_main():
            return self.pool.submit(in_worker, "start", *self.arguments)

    def run(self, block: Block) -> Future[Outcome]:
        try:
            return self.pool.submit(in_worker, "run", block)
        except BrokenProcessPool as error:  # it died while idle
            future = Future[Outcome]()
            future.set_exception(error)
            return future

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


def gpus(device: str) -> list[str]:
    """The GPUs to share out, as CUDA_VISIBLE_DEVICES names them. None if the user chose one, or the CPU."""
    count = gpu_count() if device in ("auto", "cuda") else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else list(map(str, range(count))))[:count]


def default_count(device: str) -> int:
    """A worker pauses between blocks, so each of several GPUs gets two. One session gains little from over 8 cores."""
    count = len(gpus(device))
    if count > 1:
        return 2 * count
    return 1 if count or device.startswith("cuda") else max(1, core_count() // 8)


def processes(count: int, model: Model, options: Options) -> list[Worker]:
    devices: Sequence[str | None] = gpus(options.device) or [None]
    return [
        ProcessWorker(model, options, max(1, core_count() // count), devices[k % len(devices)]) for k in range(count)
    ]
