"""A training loop that resumes exactly where it was killed."""

import json
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import tqdm

from vsbin.files import written_whole
from vsbin.models.sampling import sharing_grids
from vsbin.training.optimiser import optimisers_for

WARM_UP_STEPS = 40
DECAY_SHARE = 0.8
SAVE_EVERY = 25


class Task(Protocol):
    module: nn.Module
    rate: float

    def loss(self, rng: Generator) -> Tensor: ...

    def validate(self) -> dict[str, float]: ...


def rate_factor(step: int, steps: int) -> float:
    """Level at first, so a run can be lengthened until its decay begins."""
    return min((step + 1) / WARM_UP_STEPS, 1, (steps - step) / (steps * DECAY_SHARE))


def train(task: Task, folder: Path, steps: int, seed: int, validate_every: int = 250) -> None:
    """Keeps its state in `folder`, and adds a line to curve.jsonl there at each validation."""
    optimisers = optimisers_for(task.module, task.rate)
    rates = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    state_path = folder / "state.pt"
    done = _resume(state_path, task.module, optimisers)

    for step in tqdm(range(done, steps), folder.name, steps, initial=done, mininterval=1):
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * rate_factor(step, steps)
        task.module.zero_grad()
        with sharing_grids():
            task.loss(np.random.default_rng([seed, step])).backward()
        nn.utils.clip_grad_norm_(task.module.parameters(), 1, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.step()

        done = step + 1
        if done % SAVE_EVERY == 0 or done == steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            with written_whole(state_path) as draft:
                torch.save({"done": done, "weights": task.module.state_dict(), "optimisers": states}, draft)
        if done % validate_every == 0 or done == steps:
            with torch.no_grad():
                scores = task.validate()
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "curve.jsonl").open("a") as curve:
                print(json.dumps({"step": done} | scores), file=curve)


def _resume(path: Path, module: nn.Module, optimisers: list[torch.optim.Optimizer]) -> int:
    if not path.exists():
        return 0
    state = torch.load(path, weights_only=True)
    module.load_state_dict(state["weights"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return int(state["done"])
