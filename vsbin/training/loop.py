"""A training loop that resumes exactly where it was killed."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from tqdm import tqdm

from vsbin.files import written_whole
from vsbin.training.optimiser import Optimiser
from vsbin.training.step import TrainingStep
from vsbin.training.task import Task

STATE = "state.safetensors"
# In seconds.
SAVE_EVERY = 60
VALIDATIONS = 10
# A short run has fewer.
STEPS_BETWEEN_VALIDATIONS = 100


@dataclass(frozen=True)
class Length:
    """Of a run: in steps, or else by the clock."""

    steps: int | None = None
    seconds: float = 0

    def progress(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / self.seconds


def is_finished(folder: Path, length: Length) -> bool:
    return length.progress(*_done(folder)) >= 1


def steps_done(folder: Path) -> int:
    return _done(folder)[0]


def train(task: Task, folder: Path, length: Length, seed: int) -> None:
    """Keeps its state in `folder`, and adds a line to curve.jsonl there at each validation."""
    optimiser = task.optimiser()
    done, seconds = _done(folder)
    if done:
        _resume(folder, optimiser)
    take_step, started = TrainingStep(task, optimiser), time.monotonic() - seconds
    saved, validated = seconds, done
    with tqdm(desc=folder.name, total=length.steps, initial=done, unit="step", mininterval=1) as bar:
        while (progress := length.progress(done, seconds)) < 1:
            batch = task.draw(np.random.default_rng([seed, done]), progress)
            take_step(batch, task.rate * task.rate_factor(done, progress), 1 / (1 + task.averaged_share * done))
            done, seconds = done + 1, time.monotonic() - started
            bar.update()
            reached = length.progress(done, seconds)
            is_due = int(reached * VALIDATIONS) > int(progress * VALIDATIONS)
            if reached >= 1 or (is_due and done - validated >= STEPS_BETWEEN_VALIDATIONS):
                scores, validated = _validate(task, optimiser), done
                bar.set_postfix(scores)
                _note(
                    folder, {"step": done, "skipped": done - int(optimiser.taken), "seconds": round(seconds)} | scores
                )
            if reached >= 1 or seconds - saved >= SAVE_EVERY:
                _save(folder, optimiser, done, saved := seconds)
    optimiser.weights.copy_(optimiser.average)


@torch.no_grad()
def _validate(task: Task, optimiser: Optimiser) -> dict[str, float]:
    latest = optimiser.weights.clone()
    optimiser.weights.copy_(optimiser.average)
    scores = task.validate()
    optimiser.weights.copy_(latest)
    return scores


def _note(folder: Path, point: dict[str, float]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "curve.jsonl").open("a") as curve:
        print(json.dumps(point), file=curve)


def _save(folder: Path, optimiser: Optimiser, steps: int, seconds: float) -> None:
    with written_whole(folder / STATE) as draft:
        draft.write_bytes(save(optimiser.state | {"done": torch.tensor([steps, seconds], dtype=torch.float64)}))


def _resume(folder: Path, optimiser: Optimiser) -> None:
    stored = load((folder / STATE).read_bytes())
    for name, buffer in optimiser.state.items():
        buffer.copy_(stored[name])


def _done(folder: Path) -> tuple[int, float]:
    """The steps and the seconds."""
    if not (path := folder / STATE).exists():
        return 0, 0
    steps, seconds = load(path.read_bytes())["done"].tolist()
    return int(steps), seconds
