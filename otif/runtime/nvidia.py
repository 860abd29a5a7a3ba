"""Asks NVIDIA's driver what there is, without loading anything larger."""

import ctypes
import platform
import sys
from dataclasses import dataclass
from functools import cache

_COMPUTE_CAPABILITY_ATTRIBUTES = (75, 76)


@dataclass(frozen=True)
class Gpu:
    name: str
    compute_capability: tuple[int, int]
    cuda_version: str
    """The newest that the driver supports."""
    memory_bytes: int


@cache
def find_gpu() -> Gpu | None:
    """The first GPU that CUDA_VISIBLE_DEVICES shows."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    device, version, major, minor = (ctypes.c_int() for _ in range(4))
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        or any(
            driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, device)
            for part, attribute in zip((major, minor), _COMPUTE_CAPABILITY_ATTRIBUTES, strict=True)
        )
    )
    if failed:
        return None
    cuda_version = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return Gpu(name.value.decode(), (major.value, minor.value), cuda_version, memory.value)


def describe_machine() -> dict[str, str]:
    gpu = find_gpu()
    return {
        "device": gpu.name if gpu else "no GPU",
        "compute_capability": "{}.{}".format(*gpu.compute_capability) if gpu else "",
        "platform": f"{platform.system()} {platform.machine()}",
    }
