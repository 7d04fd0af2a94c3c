"""Each rule of the export, and each back end's forms, against torch."""

import numpy as np
import onnx
import pytest
import torch
from functions import PRIMITIVES, TORCH_FUNCTIONS

from vsbin.backends.export import recorded
from vsbin.backends.export.onnx_file import needed, serialised
from vsbin.backends.openvino.runtime import SETTINGS, core
from vsbin.backends.tensorrt import forms as tensorrt_forms
from vsbin.backends.webgpu import forms as webgpu_forms
from vsbin.models.operators import sampling

FORMS = {
    "plain": {},
    "tensorrt": tensorrt_forms.FORMS,
    "cautious": tensorrt_forms.CAUTIOUS_FORMS,
    "webgpu": webgpu_forms.FORMS,
}
SMALL = (2, 4, 12, 16)


def record(functions, forms):
    return recorded(lambda given: {name: f(given["x"]) for name, f in functions.items()}, (("x", SMALL),), forms)


@pytest.mark.parametrize("forms", FORMS)
@pytest.mark.parametrize("functions", [TORCH_FUNCTIONS, PRIMITIVES])
def test_exported_functions_give_torchs_values(functions, forms):
    x = torch.randn(SMALL, generator=torch.Generator().manual_seed(1))
    file = serialised("test", record(functions, FORMS[forms]))
    onnx.checker.check_model(file, full_check=True)
    outputs = core.compile_model(core.read_model(file), "CPU", SETTINGS)(x.numpy())
    for name, function in functions.items():
        np.testing.assert_allclose(outputs[name], function(x).detach(), 1e-5, 3e-5, err_msg=name, strict=True)


def test_what_is_computed_twice_or_never_read_is_not_exported():
    def wasteful(x):
        warps = [sampling.warp(x, x[:, :2]) for _ in range(2)]
        return torch.cat([warps[0] + warps[1], x.exp()], 1)[:, :4]

    ops = [node.op for node in needed(record({"y": wasteful}, {}).values())]
    assert [ops.count(op) for op in ("GridSample", "Exp", "Concat")] == [1, 0, 0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [(torch.erfinv, "no rule for torch's erfinv"), (lambda x: x.median(), "Tensor.median"), (bool, "cannot branch")],
)
def test_what_cannot_be_exported_is_named(function, cause):
    with pytest.raises((NotImplementedError, AttributeError, TypeError), match=cause):
        record({"y": function}, {})


@pytest.mark.parametrize("groups", [1, 2])
def test_tensorrts_16_bit_convolutions_get_whole_groups_of_channels_and_keep_their_values(groups):
    torch.manual_seed(0)
    layer, x = torch.nn.Conv2d(4, 10, 3, 2, 1, groups=groups).half(), torch.randn(SMALL)
    outputs = record({"y": lambda x: layer(x.to(torch.half)).float()}, tensorrt_forms.FORMS)
    (convolution,) = (node for node in needed(outputs.values()) if node.op == "Conv")
    assert convolution.inputs[1].shape[:2] == ((16, 8) if groups == 1 else (10, 2))
    given = core.compile_model(core.read_model(serialised("test", outputs)), "CPU", SETTINGS)(x.numpy())["y"]
    np.testing.assert_allclose(given, layer(x.half()).detach(), atol=5e-3)
