"""What TensorRT needs in a form of its own. The rest is exported as the model has it."""

from torch import Tensor


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """TensorRT-RTX has no fp32 matrix product for Turing cards. The models' sums are short."""
    return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)


FORMS = {"matmul": matmul}
