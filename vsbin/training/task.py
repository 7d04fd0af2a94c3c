"""What the loop needs of anything that is learned."""

from abc import ABC, abstractmethod

from numpy.random import Generator
from torch import Tensor, nn

from vsbin.training.optimiser import Muon, Optimiser

type Batch = dict[str, Tensor]

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8


class Task(ABC):
    rate: float
    # The weights that a run ends with are an average over about this last share of its steps.
    averaged_share = 0.05

    def __init__(self, module: nn.Module) -> None:
        """`module` holds the weights that learn."""
        self.module = module

    def optimiser(self) -> Optimiser:
        return Muon(self.module)

    def rate_factor(self, step: int, progress: float) -> float:
        """`progress` runs from 0 to 1."""
        return min(max((step + 1) / WARM_UP_STEPS, progress * 4), 1, (1 - progress) / DECAY_SHARE)

    @abstractmethod
    def draw(self, rng: Generator, progress: float) -> Batch:
        """Makes every random choice of a step. The tensors may be on any device, and have the same shapes each time."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Runs the same operations each time, all on the device, so that they can be replayed."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...
