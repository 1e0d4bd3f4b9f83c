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

from geoslide.errors import GeoslideError
from geoslide.inference.devices import core_count, gpu_count
from geoslide.inference.model import Model
from geoslide.options import Options
from geoslide.spawning import without_main
from geoslide.worker import Block, Outcome, Worker

log = logging.getLogger(__name__)
TRIES = 3


class Hand(Protocol):
    """A place where a `Worker` can live."""

    lost: tuple[type[Exception], ...]  # what its futures raise when it dies

    def start(self) -> Future[str]:
        """Starts a new worker, in place of any old one. The result says what it runs on."""

    def run(self, block: Block) -> Future[Outcome]: ...

    def close(self) -> None: ...


class Resident:
    """A worker's side of a hand. The model loads once."""

    def start(self, model: Model, options: Options, cores: int) -> str:
        self.worker = Worker(model, options, cores)
        return self.worker.description

    def run(self, block: Block) -> Outcome:
        return next(self.worker.examine([block]))[1]


class Crew:
    def __init__(self, hands: Sequence[Hand]) -> None:
        self.hands, self.idle = hands, deque[Hand]()
        self.busy: dict[Future[Any], tuple[Hand, Block | None]] = {hand.start(): (hand, None) for hand in hands}
        self.losses, self.devices = Counter[object](), set[str]()
        self.description = f"{len(hands)} worker{'s' * (len(hands) > 1)}"

    def close(self) -> None:
        for hand in self.hands:
            hand.close()

    def examine(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """As `Worker.examine`, but in any order. Only a worker that is up gets a block: none waits on a lost node."""
        blocks, waiting = iter(blocks), deque[Block]()
        while True:
            waiting.extend(islice(blocks, max(0, len(self.idle) + 1 - len(waiting))))
            while waiting and self.idle:
                hand, block = self.idle.popleft(), waiting.popleft()
                self.busy[hand.run(block)] = hand, block
            if not waiting and not any(block for _, block in self.busy.values()):
                return
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                yield from self._collect(future, waiting)

    def _collect(self, future: Future[Any], waiting: deque[Block]) -> Iterator[tuple[Block, Outcome]]:
        hand, block = self.busy.pop(future)
        try:
            result = future.result()
        except hand.lost:
            self.losses[key := (block.job, block.windows[0]) if block else hand] += 1
            if self.losses[key] < TRIES:
                waiting.extend([block] if block else [])
            elif block:
                yield (
                    block,
                    GeoslideError(
                        f"{block.scene.name} stopped {TRIES} workers in turn. If memory ran out, give fewer --workers."
                    ),
                )
            else:
                raise GeoslideError(
                    "The workers die as they start. Try fewer --workers, and see that each node has geoslide."
                ) from None
            log.warning("A worker was lost. The others take over its block while it starts again.")
            self.busy[hand.start()] = hand, None
            return
        self.idle.append(hand)
        if block:
            yield block, result
        elif result not in self.devices:
            self.devices.add(result)
            log.info("Workers run on %s.", result)


RESIDENT = Resident()  # of this process, if it is a worker


def in_worker(method: str, *arguments: Any) -> Any:
    return getattr(RESIDENT, method)(*arguments)


def settle_in(gpu: str | None) -> None:
    """Ctrl-C is the parent's to handle, and a worker ends with its parent, even one that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: os._exit(parent.join() or 1), daemon=True).start()  # type: ignore[func-returns-value]


class Process:
    lost: tuple[type[Exception], ...] = (BrokenProcessPool,)

    def __init__(self, model: Model, options: Options, cores: int, gpu: str | None) -> None:
        self.arguments, self.gpu = (model, options, cores), gpu

    def start(self) -> Future[str]:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), settle_in, (self.gpu,))
        with without_main():
            return self.pool.submit(in_worker, "start", *self.arguments)

    def run(self, block: Block) -> Future[Outcome]:
        try:
            return self.pool.submit(in_worker, "run", block)
        except BrokenProcessPool as error:  # it died while idle
            (future := Future[Outcome]()).set_exception(error)
            return future

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


def gpus(device: str) -> list[str]:
    """The GPUs to share out, as CUDA_VISIBLE_DEVICES names them. None if the user chose one, or the CPU."""
    count, visible = gpu_count() if device in ("auto", "cuda") else 0, os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else list(map(str, range(count))))[:count]


def default_workers(device: str) -> int:
    """One session gains little from more than eight cores."""
    return len(gpus(device)) or (1 if device.startswith("cuda") else max(1, core_count() // 8))


def processes(count: int, model: Model, options: Options) -> list[Hand]:
    devices: Sequence[str | None] = gpus(options.device) or [None]
    return [Process(model, options, max(1, core_count() // count), devices[k % len(devices)]) for k in range(count)]
