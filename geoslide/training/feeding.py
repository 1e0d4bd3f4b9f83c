"""Who draws the batches: on a GPU, other processes; on a CPU, this one, as the network needs every core."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from geoslide.common.process import core_count, tune, without_main
from geoslide.training.sampler import Batch, Sampler


@contextmanager
def batches(sampler: Sampler, first: int, size: int, device: torch.device) -> Iterator[Iterator[Batch]]:
    """Without end, from the number `first`."""
    keys = ((number, size) for number in itertools.count(first))
    if device.type == "cpu":
        yield map(sampler.__getitem__, keys)
        return
    with drawn_apart(sampler, keys, workers=min(14, max(1, core_count() - 2)), pin=True) as drawn:
        yield drawn


@contextmanager
def drawn_apart(
    sampler: Sampler, keys: Iterator[tuple[int, int]], workers: int, pin: bool
) -> Iterator[Iterator[Batch]]:
    """Spawned, not forked: GDAL's and ONNX Runtime's threads do not survive a fork."""
    wanted = True
    loader = torch.utils.data.DataLoader(
        sampler,
        batch_size=None,
        sampler=itertools.takewhile(lambda _: wanted, keys),
        num_workers=workers,
        pin_memory=pin,
        worker_init_fn=prepare_worker,
        multiprocessing_context="spawn",
    )
    with without_main():
        drawn = iter(loader)
    yield drawn
    wanted = False
    for _ in drawn:  # workers that are stopped in the middle of a batch abort noisily
        pass


def prepare_worker(_: int) -> None:
    tune(cores=1)
