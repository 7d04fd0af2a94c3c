import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from weakref import WeakValueDictionary

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, blurry_clip, interpolate, psnr, run, samples
from graphs import graphs_of
from torch.utils._python_dispatch import TorchDispatchMode

from vsbin.backends import choose, sharing
from vsbin.backends.choose import ANY_CLIP, obstacle, open_backend
from vsbin.backends.cuda.backend import CudaBackend
from vsbin.backends.graph import Graph
from vsbin.backends.probe import agreement
from vsbin.backends.torch_backend import TorchBackend
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job


@cache
def by_torch(model):
    return all_samples(interpolate(blurry_clip(5, vs.YUV420PS), model=model))


def usable(name):
    return pytest.param(
        name, marks=pytest.mark.skipif(obstacle(name) is not None, reason=f"needs a GPU: {obstacle(name)}")
    )


@pytest.mark.parametrize("backend", ["openvino", usable("cuda"), usable("tensorrt")])
@pytest.mark.parametrize(
    ("model", "precision", "bound"),
    [("default", "auto", 50), ("default", "fp32", 85), ("fast", "auto", 50), ("flow", "fp32", 85)],
)
def test_each_back_end_agrees_with_torch(backend, precision, model, bound):
    clip, reference = blurry_clip(5, vs.YUV420PS), by_torch(model)
    assert (
        min(map(psnr, all_samples(interpolate(clip, model=model, backend=backend, precision=precision)), reference))
        > bound
    )


@pytest.mark.parametrize("clip_format", [vs.RGBS, vs.YUV444PS, vs.YUV422P16])
def test_openvino_interpolates_alpha_whose_shapes_differ_from_the_colours(clip_format):
    clip = blurry_clip(2, clip_format)
    alpha = blurry_clip(2, vs.GRAYS if clip.format.sample_type == vs.FLOAT else vs.GRAY16, seed=1)
    ours, reference = (
        interpolate(clip.std.ClipToProp(alpha), model="flow", backend=name).get_frame(1)
        for name in ("openvino", "torch")
    )
    assert psnr(samples(ours), samples(reference)) > 85
    assert psnr(samples(ours.props["_Alpha"]), samples(reference.props["_Alpha"])) > 85
    assert psnr(samples(ours.props["_Alpha"]), samples(alpha.get_frame(0))) < 40


@pytest.mark.parametrize("backend", [usable("cuda"), usable("tensorrt")])
def test_a_gpu_gives_the_same_bytes_in_any_order(backend):
    clip = blurry_clip(12, vs.YUV420PS)
    backward = all_samples(interpolate(clip, backend=backend)[::-1])
    assert np.array_equal(all_samples(interpolate(clip, backend=backend)), backward[::-1])


def test_16_bit_networks_keep_the_picture(monkeypatch):
    """torch can compute in either type on any processor, so this holds the choice of parts to account everywhere."""
    clip = blurry_clip(3, vs.YUV420PS)
    reference = all_samples(interpolate(clip))
    for precision in ("bf16", "fp16"):
        monkeypatch.setattr(choose, "unprobed", lambda _, setup, kind=precision: TorchBackend(setup.model, kind, "cpu"))
        assert 50 < psnr(all_samples(interpolate(clip)), reference) < 119


def test_openvino_runs_the_bf16_graphs_on_any_processor():
    model = find_model("default")
    scores = agreement(open_backend("openvino", model, "bf16"), model, model.build().plan(Job()), ANY_CLIP)
    assert min(scores.values()) > 45


def test_openvino_gives_only_the_declared_outputs():
    """The stream budgets all that it is given."""
    frames = {f"small.luma.{offset}": np.zeros((1, 1, 64, 96), np.float32) for offset in (0, 1)}
    assert open_backend("openvino", find_model("flow"), "fp32").run("flow", frames).keys() == {"flows", "valid"}


def test_cuda_asks_for_exact_convolutions_and_copies_each_constant_once():
    """On CPU tensors, since the same calls reach torch's dispatcher on any device."""
    calls = []

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            calls.append((function.overloadpacket.__name__, arguments))
            return function(*arguments, **keywords or {})

    class Noted(CudaBackend):
        def run(self, step, inputs):
            with Noting():
                return super().run(step, inputs)

    model = find_model("default")
    backend, plan = Noted(model, "fp32", "cpu"), model.build().plan(Job())
    assert min(agreement(backend, model, plan, ANY_CLIP).values()) > 150
    assert "lift_fresh" in dict(calls)
    calls.clear()
    agreement(backend, model, plan, ANY_CLIP, only=())
    assert dict(calls).keys() & {"lift_fresh", "conv2d", "convolution"} == set()
    # benchmark, deterministic, cudnn_enabled, allow_tf32
    assert {arguments[-4:] for name, arguments in calls if name == "_convolution"} == {(False, True, True, False)}


@pytest.mark.parametrize("clip_format", [vs.YUV420P8, vs.YUV410P8, vs.RGBH, vs.GRAY16])
def test_the_engines_that_are_prepared_are_those_that_run(clip_format, monkeypatch):
    ran, run = set(), TorchBackend.run

    def noted(self, step, inputs):
        ran.add(Graph.of(find_model("flow"), step, inputs, "fp32"))
        return run(self, step, inputs)

    monkeypatch.setattr(TorchBackend, "run", noted)
    clip = blurry_clip(2, clip_format, size=(100, 36))
    all_samples(interpolate(clip, model="flow"))
    assert ran == set(graphs_of("flow", clip, "fp32"))


def test_running_out_of_gpu_memory_is_one_line_and_the_filter_recovers(monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    clip = interpolate(blurry_clip(2))
    with monkeypatch.context() as patch:
        patch.setattr(TorchBackend, "run", exhausted)
        with pytest.raises(vs.Error, match=r"^Interpolate: the device is out of memory.*$"):
            clip.get_frame(0)
    assert np.array_equal(all_samples(clip[1:]), all_samples(interpolate(blurry_clip(2))[1:]))


@pytest.mark.parametrize("name", ["openvino", "torch"])
def test_clips_of_one_size_share_their_engines_safely_until_the_last_goes(name, monkeypatch):
    def held():
        gc.collect()
        return len(sharing._held)

    monkeypatch.setattr(sharing, "_held", WeakValueDictionary())
    clips = [blurry_clip(4, seed=seed) for seed in range(3)]
    alone = [all_samples(interpolate(clip, model="flow", backend=name)) for clip in clips]
    before = held()
    together = [interpolate(clip, model="flow", backend=name) for clip in clips]
    with ThreadPoolExecutor(3) as threads:
        assert np.array_equal(list(threads.map(all_samples, together)), alone)
    assert (before, held()) == (0, 1)
    del together[1:]
    assert held() == 1
    del together
    assert held() == 0


def test_openvino_is_imported_without_its_telemetry():
    check = "import sys, vsbin.backends.openvino.backend; print([m for m in sys.modules if 'openvino_telemetry' in m])"
    assert run(sys.executable, "-c", check).strip() == b"[]"
