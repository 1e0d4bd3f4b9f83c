"""Which GPUs this machine has, asked of the NVIDIA driver itself."""

import ctypes
import re
import sys

from geoslide.common.errors import GeoslideError, cause

INSTALL_GPU = 'run `pip install ".[gpu]"` in the geoslide folder'
CUDA_VERSION = 13000  # as the driver counts
CAPABILITY_MAJOR = 75  # the driver's numbers for these attributes of a card
CAPABILITY_MINOR = 76


def driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def ask(question: str, *arguments: int) -> int:
    """Zero if the driver has no answer."""
    answer = ctypes.c_int()
    function = getattr(driver(), question, None)
    failed = function is None or function(ctypes.byref(answer), *arguments)
    return 0 if failed else answer.value


def gpu_count() -> int:
    """Zero without a driver. Honours CUDA_VISIBLE_DEVICES, and needs none of the CUDA libraries."""
    try:
        return 0 if driver().cuInit(0) else ask("cuDeviceGetCount")
    except OSError:
        return 0


def diagnosis(index: int, error: Exception) -> str:
    """Why CUDA did not start on a GPU, and the next step."""
    failure = re.search(r"CU\w+ failure \d+: [^;]*[^; ]", str(error))  # amid a page of the runtime's own source
    reason = failure[0] if failure else cause(error)
    version = ask("cuDriverGetVersion")
    major = ask("cuDeviceGetAttribute", CAPABILITY_MAJOR, index)
    minor = ask("cuDeviceGetAttribute", CAPABILITY_MINOR, index)
    if 0 < version < CUDA_VERSION or "driver version is insufficient" in reason:
        return "the NVIDIA driver is too old for CUDA 13. Install driver 580 or later"
    if (major and not ((7, 5) <= (major, minor) <= (9, 0) or major == 12)) or "no kernel image" in reason:
        return f"ONNX Runtime has no code for this card (sm_{major}{minor}). Use one of sm_75 to sm_90, or sm_120"
    if "librar" in reason:
        return f"CUDA's libraries are missing. To use it, {INSTALL_GPU}"
    return f"{reason}. Check it with `nvidia-smi`"


def gpu_index(device: str) -> int | None:
    """The GPU that `device` asks for, or None for the CPU."""
    if device == "cpu":
        return None
    index = int(device.partition(":")[2] or 0)
    count = gpu_count()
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
