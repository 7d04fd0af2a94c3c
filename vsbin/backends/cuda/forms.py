"""How torch should run a step on a GPU. A mode holds for one thread, where cuDNN's flags hold for the process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vsbin.backends.export.spatial import Sides, pair


class CudaForms(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return (_exact_conv2d if func is torch.conv2d else func)(*args, **kwargs or {})


def _exact_conv2d(
    image: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sides = 1,
    padding: Sides = 0,
    dilation: Sides = 1,
    groups: int = 1,
) -> Tensor:
    """cuDNN's defaults round fp32 to 10 bits, and may pick kernels that vary from run to run."""
    return torch._convolution(
        image,
        weight,
        bias,
        stride=pair(stride),
        padding=pair(padding),
        dilation=pair(dilation),
        transposed=False,
        output_padding=(0, 0),
        groups=groups,
        benchmark=False,
        deterministic=True,
        cudnn_enabled=True,
        allow_tf32=False,
    )
