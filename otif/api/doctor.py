"""What this machine offers."""

from importlib import metadata

from otif.api.self_test import Finding, self_test
from otif.records.errors import OtifError
from otif.runtime.cache import cache_folder
from otif.runtime.device import Device, choose_device, runtime_named
from otif.runtime.gpu import GpuRuntime
from otif.runtime.kernel_pixels import FATBIN
from otif.runtime.nvidia import find_gpu

_LIBRARIES = {
    "PyAV": ("av",),
    "OpenVINO": ("openvino",),
    "PyTorch": ("torch",),
    "TensorRT": ("tensorrt-cu13", "tensorrt-cu12"),
    "TensorRT-RTX": ("tensorrt-rtx-cu13", "tensorrt-rtx-cu12"),
    "DALI": ("nvidia-dali-cuda130", "nvidia-dali-cuda120"),
    "PyCUDA": ("pycuda",),
}


def diagnose() -> list[Finding]:
    """What is installed and what `--device auto` picks; on a GPU, also `self_test`."""
    findings = [_library(name, distributions) for name, distributions in _LIBRARIES.items()]
    has_kernels, gpu = FATBIN.exists(), find_gpu()
    how_built = "built with nvcc" if has_kernels else "built without nvcc"
    findings.append(Finding("CUDA kernels", "ok" if has_kernels else "absent", how_built))
    findings.append(Finding("cache", "ok", str(cache_folder())))
    if gpu is None:
        findings.append(Finding("GPU", "absent", "no NVIDIA driver, or no GPU that it can use"))
    else:
        detail = f"{gpu.name}, {gpu.memory_bytes / 2**30:.0f} GiB, driver for CUDA {gpu.cuda_version}"
        findings.append(Finding("GPU", "ok", detail))
    subject = "device"
    try:
        device = choose_device("cuda" if gpu else "cpu")
        findings.append(Finding(subject, "ok", _summary(device)))
        if gpu:
            subject = "self-test"
            findings += self_test(device, runtime_named("openvino"))
    except (OtifError, ImportError) as error:
        findings.append(Finding(subject, "failed", str(error)))
    return findings


def _library(name: str, distributions: tuple[str, ...]) -> Finding:
    for distribution in distributions:
        for installed in metadata.distributions(name=distribution):
            return Finding(name, "ok", installed.version)
    return Finding(name, "absent", "not installed")


def _summary(device: Device) -> str:
    runtime, engine = device.runtime, device.runtime.describe()
    pixels = f"; pixels moved by {runtime.pixels.name}" if isinstance(runtime, GpuRuntime) else ""
    decoders = ", then ".join(reader.name for reader in device.readers)
    return f"{runtime.name} in {engine['precision']} on {engine['device']}; decoding by {decoders}{pixels}"
