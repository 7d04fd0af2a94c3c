"""The paper's recipe (section 4.3)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.models.paper.network import PaperBIN, Pyramid
from vsbin.training.exposures import Exposed
from vsbin.training.optimiser import AdaMax, Optimiser
from vsbin.training.task import Batch, Task

BATCH = 2
CROP = 256
EPOCHS, FINE_TUNING_EPOCHS = 40, 5
EPSILON = 1e-3
VALIDATION_SAMPLES = 8


def _charbonnier(difference: Tensor) -> Tensor:
    return torch.sqrt(difference * difference + EPSILON**2).mean()


def pyramid_losses(pyramid: Pyramid, sharp: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Equations 12 and 13, for one time step. `sharp` has two frames for each blurry one."""
    pixel = cycle = sharp[0].new_zeros(())
    for level in range(1, len(pyramid)):
        again = pyramid[level + 2] if level + 2 < len(pyramid) else []
        for item, frame in enumerate(pyramid[level]):
            # A frame that a higher level makes again is only a temporary one.
            if 1 <= item <= len(again):
                cycle = cycle + _charbonnier(frame - again[item - 1])
            else:
                pixel = pixel + _charbonnier(frame - sharp[2 * item + level])
    return pixel, cycle


class PaperTask(Task):
    rate, averaged_share = 1e-3, 0

    def __init__(
        self, model: PaperBIN, clips: list[Exposed], validation: list[Exposed], cycle_loss: bool, crop: int = CROP
    ) -> None:
        super().__init__(model)
        self._model, self._cycle_loss = model, cycle_loss
        self._span = model.scale + 2
        self._windows, self._validation = self._windows_of(clips), self._windows_of(validation)
        self._crop = min(crop, *(side // 2 * 2 for clip in clips + validation for side in clip.blurry.shape[1:3]))
        self.full_steps = (EPOCHS + FINE_TUNING_EPOCHS) * math.ceil(len(self._windows) / BATCH)

    def _windows_of(self, clips: list[Exposed]) -> list[tuple[Exposed, int]]:
        windows = [(clip, start) for clip in clips for start in range(len(clip.blurry) - self._span + 1)]
        if not windows:
            raise Refusal(f"no clip is long enough: BIN{self._model.scale} needs {8 * self._span + 3} frames of one")
        return windows

    def optimiser(self) -> Optimiser:
        return AdaMax(self.module)

    def rate_factor(self, step: int, progress: float) -> float:
        return 1 if progress < EPOCHS / (EPOCHS + FINE_TUNING_EPOCHS) else 0.2

    def _sample(self, rng: Generator, clip: Exposed, start: int) -> Tensor:
        """The blurry frames, then the sharp ones."""
        top, left = rng.integers(np.subtract(clip.blurry.shape[1:3], self._crop) + 1)
        area = np.s_[top : top + self._crop, left : left + self._crop]
        runs = (clip.blurry[start:][: self._span], clip.sharp[2 * start :][: 2 * self._span - 1])
        # Time, then height, then width.
        flips = tuple(axis for axis in range(3) if rng.random() < 0.5)
        frames = np.concatenate([np.flip(run[:, *area], flips) for run in runs])
        return torch.from_numpy(frames).permute(0, 3, 1, 2) / 255

    def draw(self, rng: Generator, progress: float) -> Batch:
        picks = rng.integers(len(self._windows), size=BATCH)
        return {"frames": torch.stack([self._sample(rng, *self._windows[pick]) for pick in picks], 1)}

    def loss(self, batch: Batch) -> Tensor:
        """Equation 11, over two time steps."""
        frames = batch["frames"].unbind()
        blurry, sharp = frames[: self._span], frames[self._span :]
        losses = [pyramid_losses(pyramid, sharp[2 * time :]) for time, pyramid in enumerate(self._model(blurry))]
        return torch.stack([pixel + cycle * self._cycle_loss for pixel, cycle in losses]).mean()

    def validate(self) -> dict[str, float]:
        rng, device = np.random.default_rng(0), next(self._model.parameters()).device
        scores = []
        for pick in rng.permutation(len(self._validation))[:VALIDATION_SAMPLES]:
            frames = self._sample(rng, *self._validation[pick]).to(device)[:, None].unbind()
            pyramid, sharp = self._model(frames[: self._span])[1], frames[self._span + 2 :]
            top_levels = sorted((self._model.scale - 1, self._model.scale), key=lambda level: level % 2)
            errors = [(pyramid[level][0] - sharp[level]).square().mean().item() for level in top_levels]
            scores.append(-10 * np.log10(np.add(errors, 1e-6)))
        deblur, interp = np.mean(scores, 0).tolist()
        return {"deblur": deblur, "interp": interp}
