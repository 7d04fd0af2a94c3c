"""A training loop that resumes exactly where it was killed."""

import json
import math
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import tqdm

from vsbin.files import written_whole
from vsbin.models.operators.constants import keeping_constants

SAVE_EVERY = 25
VALIDATE_EVERY = 250


class Task(ABC):
    """What is learned, from what, and how fast."""

    longest_gradient = math.inf

    def __init__(self, module: nn.Module) -> None:
        self.module = module

    @property
    def device(self) -> torch.device:
        return next(self.module.parameters()).device

    @abstractmethod
    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def rate_factor(self, step: int, steps: int) -> float: ...

    @abstractmethod
    def loss(self, rng: Generator) -> Tensor:
        """Of a batch that depends on `rng` and torch's seed alone."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...


def train(task: Task, folder: Path, steps: int, seed: int) -> None:
    """Keeps its state in `folder`, and adds a line to curve.jsonl there at each validation."""
    folder.mkdir(parents=True, exist_ok=True)
    optimisers = task.optimisers()
    rates = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    done = _resume(folder / "state.pt", task.module, optimisers)

    progress = tqdm(range(done, steps), folder.name, steps, initial=done, mininterval=1)
    for step in progress:
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * task.rate_factor(step, steps)
        task.module.train().zero_grad()
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(rng.integers(2**31))
        with keeping_constants({}):
            task.loss(rng).backward()
        nn.utils.clip_grad_norm_(task.module.parameters(), task.longest_gradient, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.step()

        done = step + 1
        if done % VALIDATE_EVERY == 0 or done == steps:
            task.module.eval()
            with torch.no_grad():
                scores = task.validate()
            progress.set_postfix(scores)
            with (folder / "curve.jsonl").open("a") as curve:
                print(json.dumps({"step": done} | scores), file=curve)
        if done % SAVE_EVERY == 0 or done == steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            with written_whole(folder / "state.pt") as draft:
                torch.save({"done": done, "weights": task.module.state_dict(), "optimisers": states}, draft)


def _resume(path: Path, module: nn.Module, optimisers: list[torch.optim.Optimizer]) -> int:
    if not path.exists():
        return 0
    state = torch.load(path, map_location="cpu", weights_only=True)
    module.load_state_dict(state["weights"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return int(state["done"])
