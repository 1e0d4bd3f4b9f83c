"""Which GPUs this machine has, asked of the NVIDIA driver itself."""

import ctypes
import os
import sys

from geoslide.errors import GeoslideError

INSTALL_GPU = 'run `pip install ".[gpu]"` in the geoslide folder'


def gpu_count() -> int:
    """Zero without a driver. Honours CUDA_VISIBLE_DEVICES, and needs none of the CUDA libraries."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpu_index(device: str) -> int | None:
    """The GPU that `device` asks for, or None for the CPU."""
    if device == "cpu":
        return None
    index, count = int(device.partition(":")[2] or 0), gpu_count()
    if index < count:
        return index
    if device == "auto":
        return None
    if count:
        raise GeoslideError(f"There is no GPU {index}. Choose --device cuda:0 to cuda:{count - 1}.")
    raise GeoslideError(
        f"--device {device} needs an NVIDIA GPU, and no driver answers. Install NVIDIA's driver and {INSTALL_GPU}, "
        "or use --device cpu."
    )
