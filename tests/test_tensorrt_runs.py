"""The tensorrt back end on a stand-in card: whole clips, binding, capture and sharing."""

import gc
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import HEIGHT, WIDTH, all_samples, blurry_clip, interpolate, psnr, tool

from vsbin.backends.base import Setup
from vsbin.backends.export import recorded
from vsbin.backends.export.onnx_file import serialised
from vsbin.backends.graph import Layout
from vsbin.backends.survey import graphs_for
from vsbin.backends.tensorrt.backend import TensorRTBackend
from vsbin.backends.tensorrt.build import IS_RTX
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job

if not IS_RTX:
    pytest.skip("the stand-in needs TensorRT-RTX, whose parser works with no GPU", allow_module_level=True)

import stand_in_gpu

TWO_CLIPS = """
import sys
sys.path.insert(0, {tests!r})
import pytest, stand_in_gpu, vapoursynth as vs
from clips import blurry_clip
stand_in_gpu.install(pytest.MonkeyPatch())
vs.core.num_threads = 4
first, second = (blurry_clip(4, vs.YUV420PS).bin.Interpolate(device=1) for _ in range(2))
vs.core.std.Interleave([first, second[::-1]]).set_output()
"""


@pytest.fixture
def card(monkeypatch):
    yield stand_in_gpu.install(monkeypatch)
    # Engines must go while their card is there.
    gc.collect()


def on_the_card(clip=None, **arguments):
    return interpolate(clip or blurry_clip(2, vs.YUV420PS), model="flow", backend="tensorrt", device=1, **arguments)


def agrees_with_torch(clip):
    return psnr(all_samples(clip), all_samples(interpolate(blurry_clip(2, vs.YUV420PS), model="flow"))) > 85


def test_vspipe_renders_two_clips_at_once_as_torch_does_and_in_any_order(tmp_path):
    (script := tmp_path / "script.vpy").write_text(TWO_CLIPS.format(tests=str(Path(__file__).parent)))
    done = subprocess.run([tool("vspipe"), script, "-"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    reference = all_samples(interpolate(blurry_clip(4, vs.YUV420PS)))
    forward, backward = np.frombuffer(done.stdout, np.float32).reshape(len(reference), 2, -1).swapaxes(0, 1)
    assert min(map(psnr, forward, reference)) > 50
    assert np.array_equal(forward, backward[::-1])
    # All but vspipe's own count of frames.
    checking, building = done.stderr.decode().splitlines()[:-1]
    assert 'checking backend="tensorrt"' in checking
    assert "building engines" in building


@pytest.mark.parametrize("fault", [None, "name", "type", "shape", "unset", "freed", "workspace"])
def test_the_stand_in_fails_where_tensorrt_would(card, fault):
    engine = stand_in_gpu.Engine(serialised("test", recorded(lambda given: {"y": given["x"] * 2}, (("x", (2, 3)),))))
    (settings := engine.create_runtime_config()).set_execution_context_allocation_strategy(
        stand_in_gpu.trt.ExecutionContextAllocationStrategy.USER_MANAGED
    )
    context, workspace = engine.create_execution_context(settings), torch.empty(engine.device_memory_size_v2)
    context.set_device_memory(workspace.data_ptr(), len(workspace) - (fault == "workspace"))
    x = torch.ones((3, 2) if fault == "shape" else (2, 3), dtype=torch.half if fault == "type" else torch.float)
    context.set_tensor_address("z" if fault == "name" else "x", x.data_ptr())
    y = torch.zeros(2, 3)
    if fault != "unset":
        context.set_tensor_address("y", y.data_ptr())
    if fault == "freed":
        del x
    assert (context.execute_async_v3(1), y.sum()) == ((False, 0) if fault else (True, 12))


def test_the_first_step_that_runs_readies_all_and_kernels_are_compiled_only_once(card, tmp_path, monkeypatch):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path))
    model = find_model("flow")
    plan = model.build().plan(Job())
    for _start in range(2):
        (backend := TensorRTBackend(Setup(model, "fp32", 1))).prepare(plan, Layout(WIDTH, HEIGHT))
        first = graphs_for(model, plan, Layout(WIDTH, HEIGHT), "fp32")[0]
        backend.run(first.step, {name: torch.zeros(shape) for name, shape in first.shapes})
        assert len(card.contexts) == card.compilations == len(plan.steps) > 1
        assert len({context._workspace for context in card.contexts}) == 1
        del backend
    assert card.replays == 2


def test_a_failed_capture_leaves_plain_launches_and_says_so(card, caplog):
    card.spoils_captures = True
    assert agrees_with_torch(on_the_card())
    assert card.replays == 0
    assert sum("could not capture" in message for message in caplog.messages) == 1


def test_clips_of_one_size_share_engines_until_the_last_goes(card):
    first, second = on_the_card(), on_the_card(factor=3)
    first.get_frame(1)
    alone = len(card.contexts)
    second.get_frame(1)
    assert len(card.contexts) == alone
    del first
    gc.collect()
    assert len(card.contexts) == alone
    del second
    gc.collect()
    assert (len(card.contexts), len(card.memory)) == (0, 0)


def test_an_engine_that_comes_late_and_needs_more_room_disturbs_no_other(card, monkeypatch):
    (clip := on_the_card()).get_frame(1)
    monkeypatch.setattr(stand_in_gpu.Engine, "device_memory_size_v2", property(lambda self: 100 * self._workspace_size))
    other = on_the_card(blurry_clip(2, vs.YUV444PS))
    other.get_frame(1)
    assert len({context._workspace for context in card.contexts}) == 2
    assert agrees_with_torch(clip)


def test_steps_are_captured_on_no_stream_that_torch_deals_to_clips_for_their_copies(card):
    on_the_card().get_frame(1)
    dealt = {torch.cuda.Stream().cuda_stream for _ in range(stand_in_gpu.STREAMS_IN_A_POOL)}
    assert card.captured_on
    assert card.captured_on.isdisjoint(dealt)
