"""Picks a back end, or says why the one asked for cannot run. Each is imported only once chosen.

The choice is made while the script is evaluated, so it never changes once a frame is out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from vsbin.backends.base import Backend, Setup, say_on_stderr
from vsbin.backends.cache import cached_plan
from vsbin.backends.cuda_driver import driver_version, has_card
from vsbin.backends.graph import Layout
from vsbin.backends.probe import disagreement, measured_disagreement
from vsbin.backends.tensorrt.library import too_old, usable_module
from vsbin.errors import Refusal
from vsbin.models.catalogue import Model, find_model
from vsbin.stream.plan import Job, Plan
from vsbin.stream.source import Coding

FASTEST_FIRST = ("tensorrt", "cuda", "webgpu", "openvino", "torch")
NVIDIA_BACKENDS = ("tensorrt", "cuda")
GPU_BACKENDS = (*NVIDIA_BACKENDS, "webgpu")
# What is probed where there is no clip.
ANY_CLIP, ANY_JOB = Layout(96, 64), Job(coding=Coding())


def obstacle(name: str) -> str | None:
    """Why a back end cannot run here, and the remedy."""
    if name in NVIDIA_BACKENDS and driver_version() is None:
        return 'no NVIDIA driver was found; install one, or use backend="openvino"'
    if name == "tensorrt" and not (find_spec("polygraphy") and usable_module()):
        lack = f"{old} is too old" if (old := too_old()) else "TensorRT or Polygraphy is not installed"
        return f"{lack}; install vsbin with its [tensorrt-rtx] or [tensorrt] extra"
    if name in NVIDIA_BACKENDS and _gpu_count() == 0:
        return "torch sees no GPU; install a CUDA build of torch that suits the driver"
    if name == "webgpu" and not (find_spec("onnxruntime") and find_spec("onnxruntime_ep_webgpu")):
        return "WebGPU is not installed; install vsbin with its [webgpu] extra"
    if name == "webgpu" and not _webgpu().adapters():
        return 'WebGPU finds no GPU; install the card\'s driver, with Vulkan on Linux, or use backend="openvino"'
    if name == "openvino" and not find_spec("openvino"):
        return "OpenVINO is not installed; run pip install openvino"
    return None


def open_backend(
    name: str,
    model: Model,
    precision: str = "auto",
    device: int = 0,
    plan: Plan | None = None,
    say: Callable[[str], None] = say_on_stderr,
    layout: Layout = ANY_CLIP,
) -> Backend[Any]:
    """Prepared for `layout` and `plan`, which is the model's usual one unless given. A GPU has passed the probe."""
    return _chosen(name, Setup(model, precision, device, say), plan or cached_plan(model, Job()), layout)[1]


def fault(name: str) -> str | None:
    """Why a back end does not work here. It is probed afresh with the default model, whether on a GPU or not."""
    if reason := obstacle(name):
        return reason
    model = find_model("default")
    try:
        wrong = measured_disagreement(unprobed(name, Setup(model)), model, cached_plan(model, ANY_JOB), ANY_CLIP)
    except Exception as error:  # a driver or runtime can raise anything
        return _failure(error)
    return wrong and _wrong_picture(wrong)


def choice(name: str = "auto", precision: str = "auto", device: int = 0) -> str:
    """The name of the back end that the default model runs on, given these arguments."""
    model = find_model("default")
    return _chosen(name, Setup(model, precision, device, say=lambda _: None), cached_plan(model, ANY_JOB), ANY_CLIP)[0]


def _chosen(asked: str, setup: Setup, plan: Plan, layout: Layout) -> tuple[str, Backend[Any]]:
    # By their reasons.
    passed_over: dict[str, list[str]] = {}
    for name in filter(_is_candidate, FASTEST_FIRST) if asked == "auto" else [asked]:
        if passed_over and setup.device != 0 and name not in GPU_BACKENDS:
            break
        backend = obstacle(name) or _opened(name, setup, plan, layout)
        if not isinstance(backend, str):
            if passed_over:
                setup.say(f'using backend="{name}", since {_excuses(passed_over)}')
            return name, backend
        passed_over.setdefault(backend, []).append(name)
    raise Refusal(_excuses(passed_over))


def _excuses(passed_over: Mapping[str, Sequence[str]]) -> str:
    quoted = {reason: " and ".join(f'"{name}"' for name in names) for reason, names in passed_over.items()}
    return " and ".join(f"backend={names} cannot run: {reason}" for reason, names in quoted.items())


def _is_candidate(name: str) -> bool:
    """Whether `auto` should take it, or else say why not."""
    if name in NVIDIA_BACKENDS:
        return has_card()
    # A software adapter is far slower than OpenVINO on the same processor.
    return obstacle(name) is None and (name != "webgpu" or _webgpu().has_hardware())


def _opened(name: str, setup: Setup, plan: Plan, layout: Layout) -> Backend[Any] | str:
    """Or why it cannot be trusted."""

    def prepared() -> Backend[Any]:
        backend = unprobed(name, setup)
        backend.prepare(plan, layout)
        return backend

    def announce() -> None:
        setup.say(f'checking backend="{name}" against the CPU at this size; the verdict is cached for next time')

    _check_device(name, setup.device)
    if name not in GPU_BACKENDS:
        return prepared()
    try:
        wrong = disagreement(backend := prepared(), setup.model, plan, layout, announce)
    except Exception as error:  # a card that is too old fails in ways of its runtime's choosing
        return _failure(error)
    return _wrong_picture(wrong) if wrong else backend


def _wrong_picture(how: str) -> str:
    return f"{how}; update its driver and library"


def _failure(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _check_device(name: str, device: int) -> None:
    if name in NVIDIA_BACKENDS and device >= _gpu_count():
        raise Refusal(f"device={device} does not exist; GPUs here are numbered 0 to {_gpu_count() - 1}")
    if name not in GPU_BACKENDS and device != 0:
        raise Refusal(f'device={device} names a GPU, but the "{name}" back end runs on the CPU; leave device out')


def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _webgpu() -> ModuleType:
    return import_module("vsbin.backends.webgpu.provider")


def unprobed(name: str, setup: Setup) -> Backend[Any]:
    """For a name that `choice` gave."""
    if name in NVIDIA_BACKENDS and setup.precision == "auto":
        setup = replace(setup, precision="fp16")
    if name == "tensorrt":
        from vsbin.backends.tensorrt.backend import TensorRTBackend

        return TensorRTBackend(setup)
    if name == "cuda":
        from vsbin.backends.cuda.backend import CudaBackend

        return CudaBackend(setup.model, setup.precision, f"cuda:{setup.device}")
    if name == "webgpu":
        from vsbin.backends.webgpu.backend import WebGPUBackend

        return WebGPUBackend(setup)
    if name == "openvino":
        from vsbin.backends.openvino.backend import OpenVINOBackend

        return OpenVINOBackend(setup)
    from vsbin.backends.torch_backend import TorchBackend

    return TorchBackend(setup.model, "fp32", "cpu")
