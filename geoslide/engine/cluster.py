"""Workers as Ray actors: two a GPU, as each pauses between blocks, or one a group of cores."""

import logging
import math
import os
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from unittest import mock

from geoslide.common.errors import GeoslideError, cause
from geoslide.common.options import Options
from geoslide.engine.examiner import Block, Outcome
from geoslide.engine.workers import Worker, WorkerSide
from geoslide.models.model import Model

CORES = 8  # at most, for an actor without a GPU
# Ray reads these as it is imported. The second keeps a local Ray on loopback, on Linux too.
LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


class RayWorker:
    def __init__(self, model: Any, options: Options, cores: int, gpus: float) -> None:
        import ray

        self.lost: tuple[type[Exception], ...] = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)
        self.actor: Any = None
        self.kind: Any = ray.remote(num_cpus=cores, num_gpus=gpus)(WorkerSide)
        self.arguments = model, options, cores

    def start(self) -> Future[str]:
        self.close()
        self.actor = self.kind.remote()
        return self.actor.start.remote(*self.arguments).future()

    def run(self, block: Block) -> Future[Outcome]:
        return self.actor.run.remote(block).future()

    def close(self) -> None:
        import ray

        if self.actor is not None:
            ray.kill(self.actor)


def shares(nodes: list[dict[str, float]], count: int | None, device: str) -> list[tuple[int, float]]:
    """Each actor's cores and GPUs. Ray fills one GPU before the next, so too few actors get whole ones."""
    all_gpus = sum(node.get("GPU", 0) for node in nodes) if device != "cpu" else 0
    most_a_gpu = 2 if not count or count >= 2 * all_gpus else 1
    result: list[tuple[int, float]] = []
    for node in nodes:
        cores = int(node.get("CPU", 0))
        gpus = int(node.get("GPU", 0))
        if all_gpus:
            a_gpu = most_a_gpu if cores >= 2 * gpus else 1
            number = min(cores, a_gpu * gpus)
        else:
            number = min(cores, math.ceil(count / len(nodes) if count else cores / CORES))
        result += [(cores // number, 1 / a_gpu if all_gpus else 0) for _ in range(number)]
    return result[:count]


def connect(address: str) -> None:
    import ray

    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address != "local":
        ray.init(address, **quiet)
        return
    # Even with statistics and dashboard off, Ray's API server asks the cloud metadata addresses where it is running.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", include_dashboard=False, object_store_memory=256 * 2**20, **quiet)


@contextmanager
def actors(address: str, count: int | None, model: Model, options: Options) -> Iterator[list[Worker]]:
    if not find_spec("ray"):
        raise GeoslideError('--ray needs Ray. Install it with `pip install ".[ray]"` in the geoslide folder.')
    with mock.patch.dict(os.environ, LOCAL if address == "local" else {}):
        yield from connected_actors(address, count, model, options)


def connected_actors(address: str, count: int | None, model: Model, options: Options) -> Iterator[list[Worker]]:
    try:
        connect(address)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise GeoslideError(
            f"Cannot reach Ray at {address} ({cause(error)}). Start it with `ray start --head`, or use --ray local."
        ) from None
    import ray

    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        shared = ray.put(model)
        workers: list[Worker] = [RayWorker(shared, options, *own) for own in shares(nodes, count, options.device)]
        if not workers:
            raise GeoslideError(
                f"The Ray cluster at {address} offers no cores. Start a node with `ray start --address`."
            )
        yield workers
    except ray.exceptions.RayTaskError as error:
        raise GeoslideError(f"A Ray worker failed: {cause(error.cause)}.") from None
    finally:
        ray.shutdown()
