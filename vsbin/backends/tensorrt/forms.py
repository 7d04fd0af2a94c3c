"""What TensorRT needs in a form of its own. The rest is exported as the model has it."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from vsbin.backends.export import arithmetic
from vsbin.backends.export.symbol import Rules


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """TensorRT-RTX has no fp32 matrix product for Turing cards. The models' sums are short."""
    return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)


def mean(image: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    """TensorRT-RTX 1.7's compiler fails when it fuses a whole picture's mean with sampling. Pools stay apart."""
    if dim != (2, 3) or not keepdim or image.ndim != 4:
        return arithmetic.RULES["mean"](image, dim, keepdim)
    return F.avg_pool2d(F.avg_pool2d(image, (1, image.shape[3])), (image.shape[2], 1))


FORMS: Rules = {"matmul": matmul, "mean": mean}
