"""That TensorRT builds our engines, and with which settings. TensorRT-RTX needs no card for that."""

import logging
from dataclasses import replace
from functools import reduce
from importlib.metadata import PackageNotFoundError
from unittest.mock import create_autospec

import onnx
import pytest
import torch
from clips import ROOT, blurry_clip
from graphs import graphs_of

from vsbin.backends import choose, export
from vsbin.backends.export import export_onnx, recorded
from vsbin.backends.export.onnx_file import serialised
from vsbin.backends.graph import Graph
from vsbin.backends.tensorrt import build, library
from vsbin.backends.tensorrt.build import build_engine, trt
from vsbin.backends.tensorrt.forms import FORMS
from vsbin.cli.build import read_profile
from vsbin.errors import Refusal
from vsbin.models.catalogue import find_model
from vsbin.models.operators.sampling import warp
from vsbin.models.paper.rgb import level0

needs_rtx = pytest.mark.skipif(not build.IS_RTX, reason="it is about TensorRT-RTX")
can_build = pytest.mark.skipif(
    not build.IS_RTX and not torch.cuda.is_available(), reason="full TensorRT needs a GPU to build"
)

# TensorRT-RTX leaves Turing out unless it is asked for it.
TURING_AND_ADA = [(7, 5), (8, 9)]
DOUBLING = serialised("test", recorded(lambda given: {"y": given["x"] * 2}, (("x", (2, 3)),)))


@can_build
def test_the_shipped_model_builds_at_1080p(capfd, caplog):
    """For Turing, which lacks the most. All of it in fp16, and in fp32 the smallest step that differs."""
    caplog.set_level(logging.DEBUG, "Polygraphy")
    clip = read_profile(ROOT / "engines/1080p.toml")
    # In the first forms that are tried, so that falling back to the slower ones does not go unnoticed.
    files = {graph: build.in_either_form(graph, bytes) for graph in graphs_of("default", clip, "fp16")}
    models = {graph: onnx.load_from_string(file) for graph, file in files.items()}
    assert {model.opset_import[0].version for model in models.values()} == {19}
    half = onnx.TensorProto.FLOAT16
    narrow = [graph for graph, model in models.items() if any(w.data_type == half for w in model.graph.initializer)]
    quickest = min(narrow, key=lambda graph: len(models[graph].graph.node))
    for file in (*files.values(), export_onnx(replace(quickest, precision="fp32"), FORMS)):
        assert len(build_engine(file, TURING_AND_ADA[:1])) > 1000
    assert (capfd.readouterr().out, caplog.messages) == ("", [])


@can_build
def test_a_step_that_the_compiler_refuses_is_built_in_cautious_forms():
    def refusing_the_first(file):
        tried.append(file)
        return build_engine(file if tried[1:] else b"no ONNX", TURING_AND_ADA)

    sampling = (one for one in graphs_of("flow", blurry_clip(1), "fp32")[::-1] if b"GridSample" in export_onnx(one))
    tried, graph = [], next(sampling)
    assert len(build.in_either_form(graph, refusing_the_first)) > 1000
    assert len(set(tried)) == 2


@pytest.mark.parametrize(("links", "is_cautious"), [(3, False), (6, True)])
def test_a_long_chain_of_warps_is_not_left_to_the_compiler_to_fuse(links, is_cautious, monkeypatch):
    def chain(given):
        return {"y": reduce(lambda image, _: warp(image, given["x"]).relu(), range(links), given["x"])}

    for module in (build, export):
        monkeypatch.setattr(module, "step_of", lambda _: chain)
    file = build.in_either_form(Graph(find_model("flow"), "chain", (("x", (1, 2, 8, 8)),), "fp32"), bytes)
    assert [node.op_type for node in onnx.load_from_string(file).graph.node].count("Conv") == links * is_cautious


@needs_rtx
def test_a_colour_matrix_builds_for_turing_and_a_failed_build_is_one_line():
    shapes = {"frame.luma.0": (1, 1, 64, 96), "frame.chroma.0": (1, 2, 32, 48), "frame.matrix.0": (1, 2, 3, 3)}
    ours, plain = (serialised("rgb", recorded(level0, tuple(shapes.items()), forms)) for forms in (FORMS, {}))
    assert len(build_engine(ours, TURING_AND_ADA)) > 1000
    with pytest.raises(Refusal, match=r"^TensorRT could not build an engine [^\n]*$"):
        build_engine(plain, TURING_AND_ADA)


@can_build
def test_fp32_is_not_rounded_to_tf32_and_no_run_allocates():
    made = build.settings(build.polygraphy_trt.create_network(strongly_typed=True)[0], [])
    assert not made.get_flag(trt.BuilderFlag.TF32)
    assert not build.IS_RTX or made.get_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)


@needs_rtx
def test_a_card_that_tensorrt_rtx_does_not_list_gets_an_engine_for_those_it_does():
    assert len(build_engine(DOUBLING, [(9, 0)])) > 1000


def test_full_tensorrt_starts_each_build_from_the_timings_of_the_last_on_that_card(tmp_path, monkeypatch):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path))
    made = create_autospec(trt.IBuilderConfig, instance=True)
    made.get_timing_cache.return_value.serialize.return_value = b"timed"
    monkeypatch.setattr(build, "IS_RTX", False)
    monkeypatch.setattr(build, "settings", lambda *_: made)
    monkeypatch.setattr(build.polygraphy_trt, "engine_bytes_from_network", lambda *_: b"engine")
    for card in ("one card", "one card", "another"):
        build_engine(DOUBLING, runtime=card)
    assert [call.args for call in made.create_timing_cache.call_args_list] == [(b"",), (b"timed",), (b"",)]
    assert made.set_timing_cache.call_args.args == (made.create_timing_cache.return_value,)


@pytest.mark.parametrize(
    ("installed", "used", "cause"),
    [
        ({"tensorrt": "11.4.0.1", "tensorrt_rtx": "1.7.1.116"}, "tensorrt", "torch sees no GPU"),
        ({"tensorrt_cu12": "10.13.3.9", "tensorrt_rtx": "1.7.1.116"}, "tensorrt_rtx", "torch sees no GPU"),
        ({"tensorrt": "10.13.3.9.post1"}, None, "tensorrt 10.13 is too old; install"),
        ({}, None, "not installed"),
    ],
)
def test_only_a_tensorrt_that_is_new_enough_is_used(installed, used, cause, monkeypatch):
    def version(name):
        if name not in installed:
            raise PackageNotFoundError(name)
        return installed[name]

    monkeypatch.setattr(library, "version", version)
    monkeypatch.setattr(choose, "driver_version", lambda: 13000)
    monkeypatch.setattr(choose, "_gpu_count", lambda: 0)
    assert library.usable_module() == used
    assert cause in choose.obstacle("tensorrt")
    monkeypatch.setenv("POLYGRAPHY_USE_TENSORRT_RTX", "1")
    assert library.usable_module() == (used and "tensorrt_rtx")
