"""Picks a back end, or says why the one asked for cannot run. Each is imported only once chosen."""

from importlib.util import find_spec
from typing import Any

from vsbin.backends.base import Backend
from vsbin.backends.cuda_driver import driver_version
from vsbin.errors import Refusal
from vsbin.models.catalogue import Model

FASTEST_FIRST = ("tensorrt", "cuda", "openvino", "torch")
GPU_BACKENDS = ("tensorrt", "cuda")


def obstacle(name: str) -> str | None:
    """Why a back end cannot run here, and the remedy."""
    if name == "tensorrt" and not (find_spec("polygraphy") and (find_spec("tensorrt") or find_spec("tensorrt_rtx"))):
        return "TensorRT is not installed; install vsbin with its [tensorrt] or [tensorrt-rtx] extra"
    if name in GPU_BACKENDS and driver_version() is None:
        return 'no NVIDIA driver was found; install one, or use backend="openvino"'
    if name in GPU_BACKENDS and _gpu_count() == 0:
        return "torch sees no GPU; install a CUDA build of torch that suits the driver"
    if name == "openvino" and not find_spec("openvino"):
        return "OpenVINO is not installed; run pip install openvino"
    return None


def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def open_backend(name: str, model: Model, precision: str = "auto", device: int = 0) -> Backend[Any]:
    if name == "auto":
        name = next(candidate for candidate in FASTEST_FIRST if obstacle(candidate) is None)
    elif reason := obstacle(name):
        raise Refusal(f'backend="{name}" cannot run: {reason}')
    if name in GPU_BACKENDS:
        return _open_on_gpu(name, model, "fp16" if precision == "auto" else precision, device)
    if device != 0:
        raise Refusal(f'device={device} names a GPU, but the "{name}" back end runs on the CPU; leave device out')
    if name == "openvino":
        from vsbin.backends.openvino_backend import OpenVINOBackend

        return OpenVINOBackend(model, precision)
    from vsbin.backends.torch_backend import TorchBackend

    return TorchBackend(model, "fp32", "cpu")


def _open_on_gpu(name: str, model: Model, precision: str, device: int) -> Backend[Any]:
    if device >= _gpu_count():
        raise Refusal(f"device={device} does not exist; GPUs here are numbered 0 to {_gpu_count() - 1}")
    if name == "tensorrt":
        from vsbin.backends.tensorrt_backend import TensorRTBackend

        return TensorRTBackend(model, precision, f"cuda:{device}")
    from vsbin.backends.torch_backend import TorchBackend

    return TorchBackend(model, precision, f"cuda:{device}")
