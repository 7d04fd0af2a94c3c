"""Muon for the hidden convolutions, AdamW for the rest.

torch's own Muon takes matrices only, and always iterates in bf16, which is very slow on a processor without it.
"""

import torch
from torch import Tensor, nn

from vsbin.models.operators.unet import has_fast_bf16
from vsbin.training.loop import Task

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8
MOMENTUM = 0.92
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def _orthogonalised(matrix: Tensor) -> Tensor:
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    wide = (wide / (wide.norm() + 1e-7)).to(torch.bfloat16 if has_fast_bf16(matrix) else torch.float32)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = wide @ wide.T
        wide = linear * wide + (cubic * gram + quintic * gram @ gram) @ wide
    return wide if matrix.shape[0] <= matrix.shape[1] else wide.T


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["decay"]).sub_(update.reshape(weight.shape), alpha=group["lr"])


class MuonTask(Task):
    rate: float
    longest_gradient = 1.0

    def optimisers(self) -> list[torch.optim.Optimizer]:
        hidden: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, parameter in self.module.named_parameters():
            (hidden if parameter.ndim == 4 and ".head." not in name else others).append(parameter)
        adam = torch.optim.AdamW(others, self.rate / 4, (0.9, 0.98), weight_decay=0, fused=True)
        return [Muon(hidden, self.rate, decay=0.03), adam]

    def rate_factor(self, step: int, steps: int) -> float:
        return min((step + 1) / min(WARM_UP_STEPS, steps / 4), 1, (steps - step) / (steps * DECAY_SHARE))
