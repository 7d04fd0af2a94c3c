"""The WebGPU back end, really run on the software Vulkan driver that scripts/setup_test_vulkan installs."""

import ctypes
import gc
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import vapoursynth as vs
from clips import ROOT, all_samples, blurry_clip, interpolate, psnr, run, samples

from vsbin import Interpolate
from vsbin.backends import choose
from vsbin.backends.base import Setup
from vsbin.models.catalogue import find_model

VULKAN = ROOT / ".venv/vulkan"
pytestmark = [
    pytest.mark.skipif(not find_spec("onnxruntime_ep_webgpu"), reason="the webgpu extra is not installed"),
    pytest.mark.skipif(not VULKAN.is_dir(), reason="no software Vulkan driver; run scripts/setup_test_vulkan"),
]


def environment():
    return {
        "VK_ICD_FILENAMES": str(next(VULKAN.glob("share/vulkan/icd.d/lvp_icd*"))),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "MESA_SHADER_CACHE_DIR": os.environ["VSBIN_CACHE"] + "-shaders",
    }


def _use_software(variables):
    os.environ.update(variables)
    ctypes.CDLL(str(VULKAN / "lib/libvulkan.so.1"))


@pytest.fixture(scope="module")
def on_vulkan():
    """Calls a function in a process of its own, since ONNX Runtime looks for adapters only once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _use_software, (environment(),)) as process:
        yield lambda function: process.submit(function).result()


def _rendered(backend="webgpu"):
    return interpolate(blurry_clip(4, vs.YUV420PS), backend=backend)


def _in_three_orders():
    def shuffled(seed):
        clip = _rendered()
        frames = {n: samples(clip.get_frame(n)) for n in np.random.default_rng(seed).permutation(len(clip)).tolist()}
        return [frames[n] for n in sorted(frames)]

    # While it lives, the others share its sessions, whose shaders are slow to compile.
    forward = all_samples(first := _rendered())
    with ThreadPoolExecutor(2) as threads:
        orders = list(threads.map(shuffled, (0, 1)))
    # An editor frees a script at each reload.
    del first
    gc.collect()
    return forward, *orders


def test_the_default_model_agrees_with_torch_in_any_order_and_from_two_instances_at_once(on_vulkan):
    forward, *others = on_vulkan(_in_three_orders)
    assert min(map(psnr, forward, all_samples(_rendered("torch")))) > 85
    assert all(np.array_equal(frames, forward) for frames in others)


def _from_a_clip_on_the_gpu():
    return all_samples(Interpolate(blurry_clip(2).std.GPUUpload(), "flow", backend="torch"))


def test_the_typed_function_takes_a_clip_that_lies_on_a_gpu(on_vulkan):
    assert psnr(on_vulkan(_from_a_clip_on_the_gpu), all_samples(interpolate(blurry_clip(2), model="flow"))) > 70


def _places_of_results():
    backend = choose.unprobed("webgpu", Setup(find_model("flow")))
    frames = {f"small.luma.{offset}": np.zeros((1, 1, 64, 96), np.float32) for offset in (0, 1)}
    return {buffer.value.device_name() for buffer in backend.run("flow", frames).values()}


def test_results_stay_on_the_device(on_vulkan):
    assert on_vulkan(_places_of_results) == {"webgpu"}


def _open_with_a_node_for_the_cpu():
    from onnx import parser

    from vsbin.backends.webgpu.provider import open_session

    text = '<ir_version: 9, opset_import: ["": 19]> g (float[2, 2] x) => (float y) { y = Det(x) }'
    try:
        return repr(open_session(parser.parse_model(text).SerializeToString(), 0))
    except Exception as error:
        return str(error)


def test_no_node_may_fall_back_to_the_cpu(on_vulkan):
    assert "fallback to CPU EP has been explicitly disabled" in on_vulkan(_open_with_a_node_for_the_cpu)


def _standing():
    from vsbin.backends.webgpu import vulkan

    return choose.obstacle("webgpu"), vulkan.devices(), choose.choice()


def test_auto_never_picks_a_software_adapter(on_vulkan):
    obstacle, devices, choice = on_vulkan(_standing)
    assert obstacle is None
    assert [(name.split()[0], is_gpu) for name, is_gpu in devices.items()] == [("llvmpipe", False)]
    assert choice != "webgpu"


def _refusal_of_a_missing_device():
    try:
        return repr(interpolate(blurry_clip(2), model="flow", backend="webgpu", device=7))
    except vs.Error as error:
        return str(error)


def test_a_device_that_does_not_exist_is_one_line(on_vulkan):
    assert "\n" not in (message := on_vulkan(_refusal_of_a_missing_device))
    assert message.startswith('Interpolate: backend="webgpu" cannot run')


def test_nothing_reaches_stdout_and_telemetry_is_off():
    program = """
import os, vapoursynth as vs
vs.core.std.BlankClip(width=96, height=64, format=vs.YUV420P8).bin.Interpolate("flow", backend="webgpu").get_frame(1)
print(os.environ["ORT_DISABLE_TELEMETRY"], end="")
"""
    variables = os.environ | environment() | {"LD_LIBRARY_PATH": str(VULKAN / "lib")}
    variables.pop("ORT_DISABLE_TELEMETRY", None)
    assert run(sys.executable, "-c", program, env=variables) == b"1"
