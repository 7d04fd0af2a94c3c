"""Our 3×3 convolution inside OpenVINO's networks, against torch."""

import gc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from test_fused import BUILDS, engine_of, noise, workers
from torch import nn
from torch.nn import functional as F

from vsbin.backends.openvino import winograd
from vsbin.backends.openvino.runner import Runner
from vsbin.backends.openvino.runtime import LANES
from vsbin.models.operators import sampling
from vsbin.models.operators.unet import UNet

pytestmark = pytest.mark.skipif(LANES < 8, reason="it is used from AVX2 on")

# Each is of a 3×3 convolution `c`, and two 1×1 ones from the picture: `a` to its inputs, and `b` to its outputs.
LAYERS = {
    "alone": lambda x, c, a, b: c(a(x)),
    "after a ReLU": lambda x, c, a, b: c(a(x).relu()),
    "before a ReLU": lambda x, c, a, b: (y := c(a(x))).relu() * y,
    "plus another": lambda x, c, a, b: b(x) + c(a(x).relu()),
    "plus a number": lambda x, c, a, b: c(a(x)) + 2,
    "plus itself": lambda x, c, a, b: (y := c(a(x))) + y,
    "plus another of ours": lambda x, c, a, b: c(a(x)) + c(a(-x)),
    "of a sum": lambda x, c, a, b: c((a(x) + a(x * x)).relu()),
    "of a sum with a mean": lambda x, c, a, b: c(a(x) + a(x.mean((2, 3), keepdim=True))),
    "of a doubled sum": lambda x, c, a, b: c(a(F.pixel_shuffle(x.repeat(1, 4, 1, 1), 2)) + doubled(a(x))) + 1,
}


def doubled(features):
    return F.interpolate(features, scale_factor=2.0)


def among_kernels(network):
    return {"y": lambda x: network(sampling.shifted(x, [(1, 0)]))}


def kinds_of_layers(engine):
    nodes = (node for network in engine.networks.values() for node in network.get_runtime_model().get_ops())
    return [
        node.get_rt_info()["layerType"].astype(str) for node in nodes if not node.get_friendly_name().endswith("_fake")
    ]


def check(functions, x, convolutions):
    engine, results = engine_of(functions, tuple(x.shape)), []
    assert kinds_of_layers(engine).count("Reference") == convolutions
    for lanes in BUILDS:
        for threads in (1, 3):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(winograd, "workers", workers(threads, lanes))
                results.append(Runner(workers(1, LANES)).run(engine, {"x": x.numpy()})["y"])
        np.testing.assert_allclose(results[-1], functions["y"](x).detach(), 1e-4, 1e-4, strict=True)
        assert np.array_equal(*results[-2:])
    return engine


@pytest.mark.parametrize("name", LAYERS)
@settings(max_examples=4)
@given(
    st.sampled_from([16, 17, 40, 48]),
    st.sampled_from([32, 16, 23]),
    st.integers(1, 2),
    st.integers(1, 15),
    st.integers(2, 61),
)
def test_any_size_and_any_surroundings_give_torchs_values(name, inputs, outputs, batch, height, width):
    torch.manual_seed(0)
    layers = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(3, inputs, 1), nn.Conv2d(3, outputs, 1)
    count = 2 if name == "plus another of ours" else 1
    check(among_kernels(lambda x: LAYERS[name](x, *layers)), noise(batch, 3, height, width), count)


@pytest.mark.parametrize(
    "options", [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"out_channels": 8}, {"kernel_size": 5}]
)
def test_other_convolutions_stay_openvinos(options):
    layer = nn.Conv2d(**{"in_channels": 32, "out_channels": 32, "kernel_size": 3, "padding": 1} | options)
    check(among_kernels(layer), noise(1, 32, 9, 12), 0)


def test_a_u_net_runs_with_no_copy_between_layouts():
    torch.manual_seed(0)
    net = UNet(5, 6, (16, 32, 48), carried=3)
    nn.init.normal_(net.answer.head.weight, std=0.1)
    functions = among_kernels(lambda x: net([x], sampling.halve(x[:, :3]))[0])
    engine = check(functions, noise(1, 5, 48, 80), 7)
    assert {"Reorder", "Transpose", "Interpolate"}.isdisjoint(kinds_of_layers(engine))


def test_an_engine_that_is_dropped_keeps_no_weights():
    def holding():
        gc.collect()
        return sum(type(each) is winograd.Winograd and each.get_input_size() > 0 for each in gc.get_objects())

    before = holding()
    engine = engine_of(among_kernels(nn.Conv2d(16, 16, 3, padding=1)), (1, 16, 8, 8))
    assert holding() > before
    del engine
    assert holding() == before
