"""Stands in for `pycuda.driver`, and runs the kernels' own source on the CPU, one thread after another."""

import ctypes
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np

KERNELS = Path(__file__).parents[2] / "csrc" / "cuda" / "pixels.cu"

_LAUNCHER = """
#include <cmath>
#define __device__
#define __global__
struct { unsigned x, y; } blockIdx, blockDim, threadIdx;
#include "%s"

template <class Kernel> void launch(const unsigned* shape, Kernel kernel) {
  blockDim = {shape[2], shape[3]};
  for (blockIdx.x = 0; blockIdx.x < shape[0]; ++blockIdx.x)
    for (blockIdx.y = 0; blockIdx.y < shape[1]; ++blockIdx.y)
      for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x)
        for (threadIdx.y = 0; threadIdx.y < blockDim.y; ++threadIdx.y) kernel();
}
struct Resample { Picture source; unsigned char* target; int n[3]; };
struct Paste { Patch* patches; unsigned char *source, *target; int n[4]; };
extern "C" void launch_resample(const unsigned* shape, Resample* a) {
  launch(shape, [a] { resample(a->source, a->target, a->n[0], a->n[1], a->n[2]); });
}
extern "C" void launch_paste(const unsigned* shape, Paste* a) {
  launch(shape, [a] { paste(a->patches, a->source, a->target, a->n[0], a->n[1], a->n[2], a->n[3]); });
}
"""


class _Memory:
    def __init__(self, size):
        self._bytes = np.zeros(size, np.uint8)

    def free(self):
        del self._bytes

    def __int__(self):
        return self._bytes.ctypes.data


def host_cuda(folder):
    library = folder / "kernels.so"
    command = ["g++", "-O1", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=_LAUNCHER % KERNELS, text=True, check=True)
    kernels = ctypes.PyDLL(library)  # It keeps the GIL, since the indices are globals.

    def get_function(name):
        def prepare(parameters):
            def call(grid, block, stream, *arguments):
                shape = struct.pack("4I", *grid, *block[:2])
                kernels[f"launch_{name}"](shape, struct.pack(parameters, *arguments))

            return SimpleNamespace(prepared_async_call=call)

        return SimpleNamespace(prepare=prepare)

    return MagicMock(
        Error=type("Error", (Exception,), {}),
        DeviceMemoryPool=lambda: SimpleNamespace(allocate=_Memory),
        module_from_buffer=lambda fatbin: SimpleNamespace(get_function=get_function),
        memset_d8_async=lambda address, value, size, stream: ctypes.memset(address, value, size),
        memcpy_htod_async=lambda to, array, stream: ctypes.memmove(to, array.ctypes.data, array.nbytes),
        memcpy_dtoh_async=lambda array, at, stream: ctypes.memmove(array.ctypes.data, at, array.nbytes),
        memcpy_dtod_async=lambda to, at, size, stream: ctypes.memmove(to, at, size),
    )
