import ctypes
import sys
from unittest.mock import create_autospec

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import ROOT, all_samples, blurry_clip, interpolate, psnr, run, samples
from graphs import graphs_of

from vsbin.backends import tensorrt_build
from vsbin.backends.choose import obstacle, open_backend
from vsbin.backends.export import export_onnx
from vsbin.backends.tensorrt_backend import bind
from vsbin.cli.build import read_profile
from vsbin.errors import Refusal
from vsbin.filter.planes import filled, read_picture, write_picture
from vsbin.models.catalogue import find_model
from vsbin.models.guided.deblur import DeblurLevel
from vsbin.models.network import Network
from vsbin.stream.plan import Job


def usable(name):
    return pytest.param(
        name, marks=pytest.mark.skipif(obstacle(name) is not None, reason=f"needs a GPU: {obstacle(name)}")
    )


def worst_agreement(clip, **arguments):
    reference = all_samples(interpolate(clip, precision="fp32", model=arguments.get("model", "default")))
    return min(map(psnr, all_samples(interpolate(clip, **arguments)), reference))


@pytest.mark.parametrize("backend", ["openvino", usable("cuda"), usable("tensorrt")])
@pytest.mark.parametrize(
    ("model", "precision"), [("default", "auto"), ("default", "fp32"), ("fast", "auto"), ("flow", "auto")]
)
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
    inputs = {"small.luma.0": first, "small.luma.1": second}
    inputs["flow.flows.0"] = wide.run("flow", inputs)["flows"]
    assert psnr(wide.run("motion", inputs)["middle"], narrow.run("motion", inputs)["middle"]) > 50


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
    assert {
        (step, precision) for step in ("motion", "draft", "sharpen", "between") for precision in ("fp32", "fp16")
    } < {*exported.values()}
    assert capfd.readouterr().out == ""


def test_tensorrt_buffers_are_bound_by_name_and_never_overwritten():
    """The engine is a stand-in with only the installed package's methods. It works on the addresses it is given."""
    trt = tensorrt_build.trt
    engine, context = (create_autospec(kind, instance=True) for kind in (trt.ICudaEngine, trt.IExecutionContext))
    names, memory = ["in0", "in2", "sum", "difference"], {}
    engine.num_io_tensors = len(names)
    engine.create_execution_context.return_value = context
    engine.get_tensor_name.side_effect = names.__getitem__
    engine.get_tensor_shape.return_value = trt.Dims([1, 1, 1, 3])
    engine.get_tensor_mode.side_effect = lambda name: getattr(trt.TensorIOMode, "INPUT" if "in" in name else "OUTPUT")

    def set_address(name, address):
        memory[name] = np.ctypeslib.as_array((ctypes.c_float * 3).from_address(address))

    def execute(stream):
        memory["sum"][:], memory["difference"][:] = memory["in0"] + memory["in2"], memory["in0"] - memory["in2"]
        return stream == 7

    context.set_tensor_address.side_effect, context.execute_async_v3.side_effect = set_address, execute
    step = bind(engine, torch.device("cpu"), lambda: 7)
    given = [
        {f"in{n}": torch.full((1, 1, 1, 3), float(v)) for n, v in enumerate(row)} for row in ((5, 0, 2), (1, 0, 9))
    ]
    results = list(map(step, given))
    assert [[outputs[name].mean().item() for name in ("sum", "difference")] for outputs in results] == [
        [7, 3],
        [10, -8],
    ]
    with pytest.raises(Refusal, match="could not run"):
        bind(engine, torch.device("cpu"), lambda: 0)(given[0])


@pytest.mark.parametrize("clip_format", [vs.YUV420P8, vs.YUV422P10, vs.RGB48, vs.RGBH, vs.GRAY16])
def test_numpy_and_torch_convert_frames_alike(clip_format):
    frame = blurry_clip(1, clip_format, size=(30, 18)).get_frame(0)
    pictures = []
    for backend in (open_backend(name, find_model("flow")) for name in ("openvino", "torch")):
        picture = read_picture(backend, frame, find_model("flow").build().plan(Job()))
        pictures.append(backend.download([picture["luma"], picture["chroma"]])())
        planes = write_picture(backend, picture["luma"], picture["chroma"], [frame])
        assert np.array_equal(samples(filled(frame, backend.download(planes))), samples(frame))
    for ours, theirs in zip(*pictures, strict=True):
        assert np.allclose(ours, theirs, atol=1e-6)


def test_running_out_of_gpu_memory_is_one_line_and_the_filter_recovers(monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    clip = interpolate(blurry_clip(2))
    with monkeypatch.context() as patch:
        patch.setattr(DeblurLevel, "_finish", exhausted)
        with pytest.raises(vs.Error, match=r"^Interpolate: the device is out of memory.*$"):
            clip.get_frame(0)
    assert np.array_equal(all_samples(clip[1:]), all_samples(interpolate(blurry_clip(2))[1:]))


def test_openvino_is_imported_without_its_telemetry():
    check = "import sys, vsbin.backends.openvino_backend; print([m for m in sys.modules if 'openvino_telemetry' in m])"
    assert run(sys.executable, "-c", check).strip() == b"[]"
