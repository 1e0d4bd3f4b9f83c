"""Host memory that a GPU can copy from at full speed, while it works on other tiles."""

import ctypes
import math
import sys
import weakref
from functools import cache

import numpy as np


@cache
def runtime() -> ctypes.CDLL:
    """CUDA's, which ONNX Runtime has loaded by now."""
    return ctypes.CDLL("cudart64_13.dll" if sys.platform == "win32" else "libcudart.so.13")


class PinnedBuffer:
    """It grows to the largest batch that it has held, as pinning takes longer than a batch does."""

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu
        self.bytes = np.empty(0, np.uint8)

    def shaped(self, shape: tuple[int, ...]) -> np.ndarray:
        """Also makes this the thread's GPU, or its copy would go through the first."""
        runtime().cudaSetDevice(self.gpu)
        size = math.prod(shape)
        if size > len(self.bytes):
            self.bytes = self._allocate(size)
        return self.bytes[:size].reshape(shape)

    def _allocate(self, size: int) -> np.ndarray:
        cuda = runtime()
        address = ctypes.c_void_p()
        if cuda.cudaMallocHost(ctypes.byref(address), ctypes.c_size_t(size)):
            raise RuntimeError("failed to allocate pinned memory")
        memory = (ctypes.c_uint8 * size).from_address(address.value or 0)
        weakref.finalize(memory, cuda.cudaFreeHost, address).atexit = False
        return np.frombuffer(memoryview(memory), np.uint8)
