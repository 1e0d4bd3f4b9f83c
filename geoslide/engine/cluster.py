"""Workers as Ray actors: one a GPU, or one a group of cores."""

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
    def __init__(self, model: Any, options: Options, cores: int, gpus: int) -> None:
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
        use_gpus = options.device != "cpu" and any(node.get("GPU") for node in nodes)
        share = math.ceil((count or 0) / len(nodes))
        workers = list[Worker]()
        for node in nodes:
            cores = int(node.get("CPU", 0))
            gpus = int(node.get("GPU", 0)) * use_gpus
            number = min(cores, gpus if use_gpus else share or math.ceil(cores / CORES))
            workers += [RayWorker(shared, options, cores // number, int(use_gpus)) for _ in range(number)]
        if not workers:
            raise GeoslideError(
                f"The Ray cluster at {address} offers no cores. Start a node with `ray start --address`."
            )
        yield workers[:count]
    except ray.exceptions.RayTaskError as error:
        raise GeoslideError(f"A Ray worker failed: {cause(error.cause)}.") from None
    finally:
        ray.shutdown()
