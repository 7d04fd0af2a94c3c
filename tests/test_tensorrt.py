"""What can be shown of TensorRT without a card: that engines build, and how they are bound."""

import ctypes
from unittest.mock import create_autospec

import numpy as np
import onnx
import pytest
import torch
from clips import ROOT
from graphs import graphs_of

from vsbin.backends.export import export_onnx, recorded
from vsbin.backends.export.onnx_file import serialised
from vsbin.backends.tensorrt import build
from vsbin.backends.tensorrt.binding import Bindings
from vsbin.backends.tensorrt.build import build_engine, trt
from vsbin.backends.tensorrt.forms import FORMS
from vsbin.cli.build import read_profile
from vsbin.errors import Refusal
from vsbin.models.paper.rgb import level0

needs_rtx = pytest.mark.skipif(not build.IS_RTX, reason="it is about TensorRT-RTX")
# Polygraphy sets a timing cache, which TensorRT-RTX ignores.
pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations:DeprecationWarning")
can_build = pytest.mark.skipif(
    not build.IS_RTX and not torch.cuda.is_available(), reason="full TensorRT needs a GPU to build"
)


@pytest.fixture
def for_turing(monkeypatch):
    """TensorRT-RTX leaves the oldest cards out unless it is asked for them."""
    settings = build.settings

    def with_turing(*arguments):
        made = settings(*arguments)
        made.num_compute_capabilities = 2
        for index, card in enumerate((trt.ComputeCapability.SM75, trt.ComputeCapability.SM89)):
            made.set_compute_capability(card, index)
        return made

    if build.IS_RTX:
        monkeypatch.setattr(build, "settings", with_turing)


@can_build
def test_the_shipped_model_builds_at_1080p_in_fp32_and_fp16(for_turing, capfd):
    clip = read_profile(ROOT / "engines/1080p.toml")
    # A step with no 16-bit part is the same graph in both, and is built once.
    graphs = [graph for precision in ("fp32", "fp16") for graph in graphs_of("default", clip, precision)]
    exported = {export_onnx(graph, FORMS): graph.precision for graph in reversed(graphs)}
    assert set(exported.values()) == {"fp32", "fp16"}
    for file in exported:
        assert onnx.load_from_string(file).opset_import[0].version == 19
        assert len(build_engine(file, for_this_gpu=False)) > 1000
    assert capfd.readouterr().out == ""


@needs_rtx
def test_a_colour_matrix_builds_for_turing_and_a_failed_build_is_one_line(for_turing):
    shapes = {"frame.luma.0": (1, 1, 64, 96), "frame.chroma.0": (1, 2, 32, 48), "frame.matrix.0": (1, 2, 3, 3)}
    ours, plain = (serialised("rgb", recorded(level0, tuple(shapes.items()), forms)) for forms in (FORMS, {}))
    assert len(build_engine(ours, for_this_gpu=False)) > 1000
    with pytest.raises(Refusal, match=r"^TensorRT could not build an engine [^\n]*$"):
        build_engine(plain, for_this_gpu=False)


@can_build
def test_fp32_is_not_rounded_to_tf32():
    builder, network = build.polygraphy_trt.create_network(strongly_typed=True)
    assert not build.settings(builder, network, False).get_flag(trt.BuilderFlag.TF32)


def stand_in(workspace=64):
    """An engine with only the installed package's methods. It works on the addresses that it is given."""
    kinds = (trt.ICudaEngine, trt.IExecutionContext, trt.IRuntimeConfig)
    engine, context, settings = (create_autospec(kind, instance=True) for kind in kinds)
    names, memory = ["difference", "in2", "sum", "in0"], {}
    engine.num_io_tensors, engine.device_memory_size_v2 = len(names), workspace
    engine.create_execution_context.return_value, engine.create_runtime_config.return_value = context, settings
    engine.get_tensor_name.side_effect = names.__getitem__
    engine.get_tensor_shape.return_value = trt.Dims([1, 1, 1, 3])
    engine.get_tensor_mode.side_effect = lambda name: getattr(trt.TensorIOMode, "INPUT" if "in" in name else "OUTPUT")
    if build.IS_RTX:
        settings.create_runtime_cache.return_value = kernels = create_autospec(trt.IRuntimeCache, instance=True)
        kernels.serialize.return_value = b"compiled"

    def set_address(name, address):
        memory[name] = np.ctypeslib.as_array((ctypes.c_float * 3).from_address(address))

    def execute(stream):
        memory["sum"][:], memory["difference"][:] = memory["in0"] + memory["in2"], memory["in0"] - memory["in2"]
        return stream == 7

    context.set_tensor_address.side_effect, context.execute_async_v3.side_effect = set_address, execute
    return engine


def bindings(stream=7):
    return Bindings(torch.device("cpu"), lambda: stream)


def test_buffers_are_bound_by_name_and_never_overwritten():
    step = bindings().step("a", {"a": stand_in()}, "")
    given = [
        {f"in{n}": torch.full((1, 1, 1, 3), float(v)) for n, v in enumerate(row)} for row in ((5, 0, 2), (1, 0, 9))
    ]
    results = [[outputs[name].mean().item() for name in ("sum", "difference")] for outputs in list(map(step, given))]
    assert results == [[7, 3], [10, -8]]
    with pytest.raises(Refusal, match="could not run"):
        bindings(stream=0).step("a", {"a": stand_in()}, "")(given[0])


def test_steps_share_one_workspace_and_move_when_it_grows():
    shared, engines = bindings(), {"a": stand_in(100), "b": stand_in(300)}

    def workspaces():
        for key in engines:
            shared.step(key, engines, "")
        return {one.create_execution_context.return_value.set_device_memory.call_args.args for one in engines.values()}

    assert [size for _, size in workspaces()] == [300]
    engines = {"c": stand_in(500)} | engines
    assert [size for _, size in workspaces()] == [500]
    for engine in engines.values():
        (settings,) = engine.create_execution_context.call_args.args
        settings.set_execution_context_allocation_strategy.assert_called_with(
            trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )


@needs_rtx
def test_compiled_kernels_are_kept_for_the_next_launch_on_the_same_card(tmp_path, monkeypatch):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path))
    loaded = []
    for card in ("one card", "one card", "another"):
        bindings().step("a", {"a": (engine := stand_in())}, card)
        (kernels,) = engine.create_runtime_config.return_value.set_runtime_cache.call_args.args
        loaded.append([call.args[0] for call in kernels.deserialize.call_args_list])
    assert loaded == [[], [b"compiled"], []]
