"""Teaches the three levels of the pyramid, with a shutter that is given and not always right."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from vsbin.models.guided.deblur import Deblurred, reblur
from vsbin.models.guided.motion import Pair
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.sampling import resize_flow, size_of
from vsbin.training.augment import cropped, varied
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool
from vsbin.training.scenes import LONGEST_SHUTTER, Scenes

# Scenes in a batch, and their side. Small crops give variety, and large ones room for a long blur.
BATCHES = ((4, 80), (2, 112))
# Beyond about 47 dB a sample has nothing left to teach.
ERROR_FLOOR = 2e-5
CYCLE_WEIGHT = 0.05
WRONG_SHUTTER_SHARE = 0.08


class Restored(NamedTuple):
    """Batches hold all scenes' first item, then all scenes' second, and so on."""

    pairs: Pair  # three a scene
    frames: Deblurred  # two a scene
    middle_luma: Tensor
    middle_chroma: Tensor


def by_time(stacked: Tensor) -> Tensor:
    return stacked.transpose(0, 1).flatten(0, 1)


def restore(model: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Restored:
    count = len(shutter)
    luma, chroma = by_time(scenes["luma"]), by_time(scenes["chroma"])

    def window(start: int, frames: int) -> slice:
        return slice(start * count, (start + frames) * count)

    def some(start: int, frames: int) -> Pair:
        return Pair(*(part[window(start, frames)] for part in pairs))

    pairs = model.motion(luma[window(0, 3)], luma[window(1, 3)], by_time(scenes["flows"]))
    lumas = [luma[window(start, 2)] for start in range(3)]
    frames = model.deblur(*lumas, chroma[window(1, 2)], some(0, 2), some(1, 2), shutter.repeat(2).view(-1, 1, 1, 1))
    sharp = frames.luma.chunk(2)
    blend = model.middle(*sharp, some(0, 1), some(1, 1), some(2, 1), scenes["time"].view(-1, 1, 1, 1))
    return Restored(pairs, frames, blend.apply(*sharp), blend.apply(*frames.chroma.chunk(2)))


def _error(result: Tensor, truth: Tensor) -> Tensor:
    return (result - truth).square().mean((1, 2, 3))


def _decibels(error: Tensor) -> Tensor:
    """The logarithm lets an easy sample count as much as a hard one, as it does in a mean of PSNRs."""
    return 10 * torch.log10(error + ERROR_FLOOR)


def _final_errors(restored: Restored, scenes: Scenes) -> tuple[Tensor, Tensor]:
    """Of the deblurred frames and of the middle ones, weighted as an error in RGB would be."""
    luma = _error(torch.cat([restored.frames.luma, restored.middle_luma]), by_time(scenes["true_luma"]))
    chroma = _error(torch.cat([restored.frames.chroma, restored.middle_chroma]), by_time(scenes["true_chroma"]))
    first, second, middle = _decibels(luma + 2 * chroma).chunk(3)
    return (first + second) / 2, middle


def pyramid_loss(model: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Tensor:
    """Equation 11: every level's pixel loss, and the cycle loss."""
    restored = restore(model, scenes, shutter)
    deblurred, middle = _final_errors(restored, scenes)
    draft = _decibels(_error(restored.frames.draft, by_time(scenes["true_luma"][:, :2])))
    halfway = _decibels(_error(restored.pairs.middle, by_time(scenes["halfway_luma"]))) * restored.pairs.apart.flatten()

    # Equation 13. Level 1's middle frame keeps the blur, so level 3's is blurred again to meet it.
    temporary, motion = restored.pairs.middle.chunk(3)[1], restored.pairs.motion.chunk(3)[1]
    blur = resize_flow(motion.detach(), size_of(temporary)) * scenes["shutter"].view(-1, 1, 1, 1)
    cycle = _decibels(_error(reblur(restored.middle_luma, blur), temporary.detach())) * (scenes["time"] == 0.5)
    return deblurred.mean() + middle.mean() + 0.1 * draft.mean() + 0.3 * halfway.mean() + CYCLE_WEIGHT * cycle.mean()


def _as_estimated(rng: Generator, shutter: Tensor) -> Tensor:
    near = shutter.numpy() * np.exp(rng.normal(0, 0.07, len(shutter)))
    wrong = rng.uniform(0.2, LONGEST_SHUTTER, len(shutter))
    # A sharp scene with a closed shutter teaches level 2 nothing, so more of those are misjudged.
    is_wrong = rng.random(len(shutter)) < WRONG_SHUTTER_SHARE * np.where(near == 0, 2.5, 1)
    return torch.from_numpy(np.where(is_wrong, wrong, near)).float()


class PyramidTask(MuonTask):
    rate = 3.5e-3

    def __init__(self, model: GuidedBIN, scenes: Pool, validation: Pool) -> None:
        super().__init__(nn.ModuleList([model.motion, model.deblur, model.middle]))
        self._model, self._scenes, self._validation = model, scenes, validation

    def loss(self, rng: Generator) -> Tensor:
        count, side = BATCHES[rng.integers(len(BATCHES))]
        indices = rng.integers(len(self._scenes), size=count).tolist()
        samples = [varied(rng, cropped(rng, self._scenes.take([index]), side)) for index in indices]
        batch = {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}
        return pyramid_loss(self._model, self._moved(batch), _as_estimated(rng, batch["shutter"]).to(self.device))

    def _moved(self, scenes: Scenes) -> Scenes:
        return {name: tensor.to(self.device) for name, tensor in scenes.items()}

    def validate(self) -> dict[str, float]:
        rows = []
        for start in range(0, min(len(self._validation), 96), 4):
            scenes = self._moved(self._validation.take(range(start, start + 4)))
            errors = _final_errors(restore(self._model, scenes, scenes["shutter"]), scenes)
            rows.append(torch.stack([*errors, scenes["shutter"]]))
        deblurred, middle, shutter = torch.cat(rows, 1)
        return {
            "deblur": -deblurred[shutter > 0].mean().item(),
            "interp": -middle[shutter > 0].mean().item(),
            "sharp interp": -middle[shutter == 0].mean().item(),
        }
