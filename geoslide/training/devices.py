"""Choosing the device to train on, and using it without changing the caller's torch."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from geoslide.common.errors import GeoslideError, cause

log = logging.getLogger(__name__)


def choose_device(device: str) -> torch.device:
    index = int(device.partition(":")[2] or 0)
    if device == "cpu" or (device == "auto" and not torch.cuda.device_count()):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise GeoslideError(
            f"PyTorch finds no {device}. Install NVIDIA's driver and a CUDA build of torch, or use --device cpu."
        )
    gpu = torch.device("cuda", index)
    try:
        torch.ones(1, device=gpu).add(1).item()  # a GPU can be listed, and still run nothing
    except (RuntimeError, AssertionError) as error:
        problem = f"PyTorch cannot use GPU {index} ({cause(error)})"
        if device != "auto":
            raise GeoslideError(
                f"{problem}. Install a torch that suits it and its driver, or use --device cpu."
            ) from None
        log.warning("%s, so training runs on the CPU.", problem)
        return torch.device("cpu")
    return gpu


@contextmanager
def training_on(device: torch.device, seed: int) -> Iterator[None]:
    gpus = [device] if device.type == "cuda" else []
    benchmark = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        with torch.random.fork_rng(gpus):
            torch.manual_seed(seed)
            yield
    except torch.OutOfMemoryError:
        raise GeoslideError(f"{device} ran out of memory. Give a smaller --batch, with --overwrite.") from None
    finally:
        torch.backends.cudnn.benchmark = benchmark
