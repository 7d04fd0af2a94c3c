"""Optimisers that work on all weights as one flat buffer. A step is then a few operations, and reads nothing back.

torch's own Muon takes matrices only, one at a time, and iterates in bf16, which is very slow on a processor without it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.operators.unet import has_fast_bf16

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def _in_memory_order(tensor: Tensor) -> Tensor:
    """Convolutions are fastest with their channels last."""
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor


class Optimiser(ABC):
    longest_gradient = math.inf

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        """From here on, each parameter is a view of `weights`."""
        self.parameters = parameters
        self.weights = self.flattened(parameters).detach()
        for parameter, part in zip(parameters, self.weights.split([each.numel() for each in parameters]), strict=True):
            view = part.view(_in_memory_order(parameter).shape)
            parameter.data = view.permute(0, 3, 1, 2) if view.ndim == 4 else view
        self.average = self.weights.clone()
        self._first, self._second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.taken = self.weights.new_zeros(())

    @staticmethod
    def flattened(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([_in_memory_order(tensor).reshape(-1) for tensor in tensors])

    @property
    def state(self) -> dict[str, Tensor]:
        moments = {"first moment": self._first, "second moment": self._second}
        return {"weights": self.weights, "average": self.average, "taken": self.taken, **moments}

    @torch.no_grad()
    def step(self, gradient: Tensor, rate: Tensor, averaging: Tensor) -> None:
        """A gradient that is not finite changes nothing. `averaging` is the new weights' share of their average."""
        norm = gradient.norm()
        go = norm.isfinite().float()
        gradient = torch.where(go > 0, gradient * (self.longest_gradient / (norm + 1e-6)).clamp(max=1), 0)
        self.taken += go
        self.weights.addcmul_(self._direction(gradient, go), rate * go, value=-1)
        self.average.lerp_(self.weights, averaging * go)

    @abstractmethod
    def _direction(self, gradient: Tensor, go: Tensor) -> Tensor:
        """Also updates the moments, unless `go` is 0."""

    def _unbiased(self, moment: Tensor, decay: float) -> Tensor:
        return moment / (1 - decay ** self.taken.clamp(min=1))


class AdaMax(Optimiser):
    """The paper's."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__(list(module.parameters()))

    def _direction(self, gradient: Tensor, go: Tensor) -> Tensor:
        self._first.lerp_(gradient, 0.1 * go)
        torch.maximum(self._second * (1 - 0.001 * go), gradient.abs(), out=self._second)
        return self._unbiased(self._first, 0.9) / (self._second + 1e-8)


class Muon(Optimiser):
    """Muon for the hidden convolutions, all those of one height at once. Adam, at a quarter of the rate, for others."""

    longest_gradient = 1.0
    MOMENTUM, SECOND_MOMENT, WEIGHT_DECAY = 0.92, 0.98, 0.03

    def __init__(self, module: nn.Module) -> None:
        named = dict(module.named_parameters())
        hidden = {name: (len(each), each[0].numel()) for name, each in named.items() if each.ndim == 4}
        hidden = dict(sorted(((name, shape) for name, shape in hidden.items() if ".head." not in name), key=_shape))
        super().__init__([named[name] for name in (*hidden, *(name for name in named if name not in hidden))])
        self._batches, self._places = _batched(list(hidden.values()), self.weights.device)

    def _direction(self, gradient: Tensor, go: Tensor) -> Tensor:
        self._first.lerp_(gradient, (1 - self.MOMENTUM) * go)
        self._second.lerp_(gradient.square(), (1 - self.SECOND_MOMENT) * go)
        hidden = len(self._places)
        ahead = F.pad(gradient[:hidden].lerp(self._first[:hidden], self.MOMENTUM), (0, 1))
        muon = torch.cat([_orthogonalised(ahead[batch]) for batch in self._batches])[self._places]
        first, second = self._first[hidden:], self._second[hidden:]
        adam = self._unbiased(first, self.MOMENTUM) / (self._unbiased(second, self.SECOND_MOMENT).sqrt() + 1e-8)
        return torch.cat([muon + self.WEIGHT_DECAY * self.weights[:hidden], adam / 4])


def _shape(named: tuple[str, tuple[int, int]]) -> tuple[int, int]:
    return named[1]


def _batched(shapes: Sequence[tuple[int, int]], device: torch.device) -> tuple[list[Tensor], Tensor]:
    """Indices that take matrices, which lie end to end, into batches; and those that take the joined batches back.

    A narrow matrix is filled out with the 0 that follows the last one. Columns of zeros change nothing in the others.
    """
    sizes = list(map(math.prod, shapes))
    total, batches = sum(sizes), []
    for _, group in groupby(map(Tensor.view, torch.arange(total).split(sizes), shapes), len):
        matrices = list(group)
        widest = max(each.shape[1] for each in matrices)
        batches.append(torch.stack([F.pad(each, (0, widest - each.shape[1]), value=total) for each in matrices]))
    places = (torch.cat([batch.flatten() for batch in batches]) < total).nonzero().flatten()
    return [batch.to(device) for batch in batches], places.to(device)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """A batch of them, flattened. It is computed so that no matrix need be transposed in memory."""
    is_wide, (linear, cubic, quintic) = matrices.shape[1] <= matrices.shape[2], NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    matrices = matrices.to(torch.bfloat16 if has_fast_bf16(matrices) else torch.float32)
    for _ in range(5):
        gram = torch.bmm(matrices, matrices.mT) if is_wide else torch.bmm(matrices.mT, matrices)
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, *((factor, matrices) if is_wide else (matrices, factor)), beta=linear)
    return matrices.flatten()
