"""The fused kernels of the CPU path against torch, in each build that this processor can run."""

import os
import sys
from functools import cache

import numpy as np
import pytest
import torch
from clips import run
from functions import PRIMITIVES, TORCH_FUNCTIONS
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from vsbin.backends.base import Setup
from vsbin.backends.choose import ANY_CLIP
from vsbin.backends.fused import library
from vsbin.backends.fused.compiler import compiled
from vsbin.backends.fused.library import WIDEST_VECTOR, Workers
from vsbin.backends.fused.planes import Buffer
from vsbin.backends.fused.recipe import Recipe
from vsbin.backends.fused.workspace import laid_out
from vsbin.backends.openvino.backend import OpenVINOBackend
from vsbin.backends.openvino.engine import Engine, for_this_processor
from vsbin.backends.openvino.runner import Runner
from vsbin.backends.probe import agreement
from vsbin.errors import Refusal
from vsbin.models.catalogue import find_model
from vsbin.models.operators import sampling
from vsbin.models.operators.unet import project
from vsbin.stream.plan import Job

BUILDS = [lanes for lanes in (4, 8, 16) if lanes <= WIDEST_VECTOR]
workers = cache(Workers)


def engine_of(functions, shape):
    recipe = compiled(lambda given: {name: f(given["x"]) for name, f in functions.items()}, (("x", shape),))
    return Engine(Recipe.from_bytes(for_this_processor(recipe).to_bytes()))


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def assert_gives_torchs_values(functions, x):
    engine = engine_of(functions, tuple(x.shape))
    # torch's sampling coordinates run from -1 to 1, so their last bit is a share of the width.
    tolerance = 3e-5 * max(x.shape[3] / 16, 1)
    for lanes in BUILDS:
        outputs = Runner(workers(2, lanes)).run(engine, {"x": x.numpy()})
        for name, function in functions.items():
            where = f"{name}, on {lanes} lanes"
            np.testing.assert_allclose(outputs[name], function(x).detach(), 1e-5, tolerance, err_msg=where, strict=True)


# Narrower than a vector, than two, and than a stretch; with and without a part of a vector at the end.
@pytest.mark.parametrize("size", [(1, 2), (12, 16), (9, 31), (64, 128), (60, 70), (63, 65), (7, 243), (6, 500)])
def test_the_primitives_give_torchs_values(size):
    assert_gives_torchs_values(PRIMITIVES, noise(2, 4, *size))


@pytest.mark.parametrize("name", TORCH_FUNCTIONS)
def test_what_cannot_be_fused_runs_between_the_kernels(name):
    def between_filters(x):
        result = TORCH_FUNCTIONS[name](sampling.shifted(x, [(1, 0)]))
        return sampling.gaussian(result, 1) if result.ndim == 4 else result

    assert_gives_torchs_values({name: between_filters}, noise(2, 4, 12, 16))


MOVES = [
    lambda a, b: a - b,
    lambda a, b: a * b.clamp(-1, 1) + a,
    lambda a, b: 0.3 - a * 0.7 + b * 0.4,
    lambda a, b: torch.maximum(a, -b) / (1 + b.abs()),
    lambda a, b: a * a.sigmoid() - b.mean((2, 3), keepdim=True),
    lambda a, b: sampling.gaussian(a + 0.5, 0.8),
    lambda a, b: sampling.resize(sampling.halve(-a), sampling.size_of(b)) + b,
    lambda a, b: sampling.shifted(a, [(2, -1)]),
    lambda a, b: sampling.warp(a * 0.5, b.clamp(-1, 1) * 0.5),
    lambda a, b: torch.cat([a[:, 1:], torch.zeros_like(b[:, :1])], 1),
]
picks = st.integers(0, 99)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(MOVES), picks, picks), min_size=1, max_size=14), st.sets(picks, min_size=1))
def test_any_web_of_planes_gives_torchs_values(program, wanted):
    def value(x, number):
        values = [x, sampling.gaussian(x, 1)]
        for move, first, second in program:
            values.append(move(values[first % len(values)], values[second % len(values)]))
        return values[-1 - number % len(values)]

    functions = {str(number): lambda x, number=number: value(x, number) for number in sorted(wanted)[:3]}
    assert_gives_torchs_values(functions, noise(1, 2, 10, 38))


@pytest.mark.parametrize("channels", [1, 3, 4, 7, 8, 9, 27])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_network_is_given_each_plane_of_a_batch_rounded_as_torch_rounds_it(channels, dtype):
    identity = nn.Conv2d(channels, channels, 1, bias=False, dtype=dtype)
    nn.init.dirac_(identity.weight)
    through = {"y": lambda x: project(sampling.shifted(x, [(1, 1)]).to(dtype), identity)}
    assert_gives_torchs_values(through, noise(2, channels, 5, 22))


@pytest.mark.parametrize("lanes", BUILDS)
def test_no_bit_depends_on_the_threads(lanes):
    x = noise(2, 4, 90, 250).numpy()
    engine = engine_of(PRIMITIVES, x.shape)
    alone, crowded = (Runner(workers(threads, lanes)).run(engine, {"x": x}) for threads in (1, 7))
    assert all(np.array_equal(alone[name], crowded[name]) for name in alone)


@pytest.mark.parametrize("lanes", BUILDS)
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_broken_flow_reads_nothing_outside_the_picture(lanes, mode):
    x = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -np.inf, 3e9, -3e9, 0]), (1, 3, 20, 70))
    x[:, 0] = 0.5
    engine = engine_of({"y": lambda x: sampling.warp(x[:, :1], x[:, 1:], mode)}, x.shape)
    assert np.allclose(Runner(workers(2, lanes)).run(engine, {"x": x})["y"], 0.5)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 900), st.sets(st.integers(0, 7), min_size=1)), max_size=12))
def test_buffers_that_are_in_use_at_once_never_overlap(uses):
    moments = {Buffer(size): used for size, used in uses}
    offsets = laid_out([buffer for buffer, used in moments.items() if moment in used] for moment in range(8))
    for moment in range(8):
        alive = [buffer for buffer, used in moments.items() if min(used) <= moment <= max(used)]
        covered = [byte for buffer in alive for byte in range(offsets[buffer], offsets[buffer] + buffer.nbytes)]
        assert len(covered) == len(set(covered))


def test_a_chain_of_filters_takes_the_memory_of_two_planes():
    def chain(x):
        for _ in range(10):
            x = sampling.gaussian(x, 1).abs()
        return x

    assert engine_of({"y": chain}, (1, 1, 100, 100)).recipe.workspace_bytes < 2.1 * 100 * 100 * 4


def test_a_frame_takes_fewer_than_a_thousand_kernels():
    model, backend = find_model("default"), OpenVINOBackend(Setup(find_model("default")))
    agreement(backend, model, plan := model.build().plan(Job()), ANY_CLIP, only=())
    assert backend.kernels().keys() == plan.steps.keys()
    assert sum(backend.kernels().values()) < 1000


def test_kernels_that_were_built_from_other_sources_are_refused_in_one_line(monkeypatch):
    monkeypatch.setattr(library, "source_digest", lambda: "another")
    with pytest.raises(Refusal, match=r"^[^\n]*lanes4[^\n]* another version of vsbin; install vsbin again$"):
        Workers(1, 4)


def test_one_setting_holds_both_openvino_and_our_kernels_to_older_instructions():
    program = "from vsbin.backends.openvino.runtime import LANES, NAME; print(LANES, NAME)"
    limits = {"OV_CPU_MAX_ISA": "SSE41", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    lanes, name = run(sys.executable, "-c", program, env=os.environ | limits).decode().split(maxsplit=1)
    assert lanes == "4"
    assert name.strip() != OpenVINOBackend.runtime
