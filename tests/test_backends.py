import sys

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import ROOT, all_samples, blurry_clip, interpolate, psnr, run
from graphs import graphs_of

from vsbin.backends import tensorrt_build
from vsbin.backends.choose import obstacle
from vsbin.backends.export import export_onnx
from vsbin.cli.build import read_profile
from vsbin.models.catalogue import find_model
from vsbin.models.network import Network


def usable(name):
    return pytest.param(
        name, marks=pytest.mark.skipif(obstacle(name) is not None, reason=f"needs a GPU: {obstacle(name)}")
    )


def worst_agreement(clip, **arguments):
    reference = all_samples(interpolate(clip, precision="fp32", model=arguments.get("model", "default")))
    return min(map(psnr, all_samples(interpolate(clip, **arguments)), reference))


@pytest.mark.parametrize("backend", ["openvino", usable("cuda"), usable("tensorrt")])
@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize("model", ["default", "flow"])
def test_each_back_end_agrees_with_torch(backend, precision, model):
    assert worst_agreement(blurry_clip(5, vs.YUV420PS), backend=backend, precision=precision, model=model) > 50


@pytest.mark.parametrize("backend", [usable("cuda"), usable("tensorrt")])
def test_a_gpu_gives_the_same_bytes_in_any_order(backend):
    clip = blurry_clip(12, vs.YUV420PS)
    backward = all_samples(interpolate(clip, backend=backend)[::-1])
    assert np.array_equal(all_samples(interpolate(clip, backend=backend)), backward[::-1])


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_16_bit_networks_keep_the_picture(precision, monkeypatch):
    """torch can compute in either type on any processor, so this holds the choice of parts to account everywhere."""
    clip = blurry_clip(3, vs.YUV420PS)
    reference = all_samples(interpolate(clip))
    narrow = Network.for_inference
    monkeypatch.setattr(Network, "for_inference", lambda self, _: narrow(self, precision))
    assert 50 < psnr(all_samples(interpolate(clip)), reference) < 119


def test_openvino_runs_the_bf16_graph():
    from vsbin.backends.openvino_backend import OpenVINOBackend

    model = find_model("default")
    first, second = (np.float32(picture[:6144]).reshape(1, 1, 64, 96) for picture in all_samples(blurry_clip(2)))
    wide, narrow = OpenVINOBackend(model, "fp32"), OpenVINOBackend(model, "bf16")
    inputs = [first, second, wide.run("flow", [first, second])[0]]
    assert psnr(wide.run("motion", inputs)[1], narrow.run("motion", inputs)[1]) > 50


@pytest.mark.skipif(
    not tensorrt_build.IS_RTX and not torch.cuda.is_available(), reason="full TensorRT needs a GPU to build"
)
def test_tensorrt_builds_the_shipped_model_at_1080p_in_fp32_and_fp16(capfd):
    clip = read_profile(ROOT / "engines/1080p.toml")
    # A step with no 16-bit part is the same graph in both, and is built once.
    graphs = [graph for precision in ("fp32", "fp16") for graph in graphs_of("default", clip, precision)]
    exported = {export_onnx(graph): (graph.step, graph.precision) for graph in graphs}
    for onnx in exported:
        assert len(tensorrt_build.build_engine(onnx, for_this_gpu=False)) > 10_000
    assert {(step, precision) for step in ("motion", "sharpen", "between") for precision in ("fp32", "fp16")} < {
        *exported.values()
    }
    assert capfd.readouterr().out == ""


def test_openvino_is_imported_without_its_telemetry():
    check = "import sys, vsbin.backends.openvino_backend; print([m for m in sys.modules if 'openvino_telemetry' in m])"
    assert run(sys.executable, "-c", check).strip() == b"[]"
