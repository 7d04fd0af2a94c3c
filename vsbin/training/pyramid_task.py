"""Teaches the three levels of the pyramid, with a shutter that is given and not always right."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from vsbin.models.guided.deblur import Deblurred, Estimate
from vsbin.models.guided.exposure import Blur
from vsbin.models.guided.motion import Pair
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import halve
from vsbin.training.augment import cropped, varied
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool
from vsbin.training.scenes import LONGEST_SHUTTER, Scenes

# Scenes in a batch, and their side. Small crops give variety, and large ones room for a long blur.
BATCHES = ((4, 96), (2, 128))
# Beyond about 47 dB a sample has nothing left to teach.
ERROR_FLOOR = 2e-5
CYCLE_WEIGHT = 0.05
WRONG_SHUTTER_SHARE = 0.05
# The state is sometimes zeroed, so that a score without it shows what it adds, and not only surprise.
FORGETTING_SHARE = 0.05


class Restored(NamedTuple):
    """Batches hold all scenes' first item, then all scenes' second, and so on."""

    pairs: Pair  # three a scene
    drafts: Estimate  # two a scene
    frames: Deblurred  # two a scene
    middle_luma: Tensor
    middle_chroma: Tensor


def by_time(stacked: Tensor) -> Tensor:
    return stacked.transpose(0, 1).flatten(0, 1)


def restore(model: GuidedBIN, scenes: Scenes, shutters: Tensor, kept: Tensor | float = 1.0) -> Restored:
    """`shutters` has one for each of the first three frames of each scene."""
    count = len(shutters) // 3
    luma, chroma = by_time(scenes["luma"]), by_time(scenes["chroma"])

    def some[Parts: tuple[Tensor, ...]](parts: Parts, start: int, frames: int) -> Parts:
        return type(parts)(*(part[start * count : (start + frames) * count] for part in parts))

    def around(start: int, frames: int) -> list[Tensor]:
        return [held[(start + side) * count : (start + side + frames) * count] for side in range(3)]

    def surroundings(start: int, frames: int) -> Surroundings:
        before, after = some(linked, start, frames), some(linked, start + 1, frames)
        shutter = shutters[start * count : (start + frames) * count].view(-1, 1, 1, 1)
        previous, current, following = around(start, frames)
        return Surroundings(previous, current, following, before, after, shutter)

    pairs = model.motion(luma[:-count], luma[count:], by_time(scenes["flows"]))
    # The scene's first frame is drafted as the first of a shot is, beside a copy of itself.
    held = torch.cat([luma[:count], luma])
    flows, motion, _, apart = (torch.zeros_like(part) for part in some(pairs, 0, 1))
    linked = Pair(*map(torch.cat, zip((flows, motion, halve(luma[:count]), apart), pairs, strict=True)))
    with torch.no_grad():
        opening = model.deblur.draft(surroundings(0, 1))
    seen = surroundings(1, 2)
    drafts = model.deblur.draft(seen)
    earlier = Estimate(*map(torch.cat, zip(opening, some(drafts, 0, 1), strict=True)))
    frames = model.deblur.finish(seen, around(1, 2), chroma[count:-count], earlier, drafts, kept)

    sharp = frames.luma.chunk(2)
    blend = model.middle(*sharp, *(some(pairs, start, 1) for start in range(3)), scenes["time"].view(-1, 1, 1, 1))
    return Restored(pairs, drafts, frames, blend.apply(*sharp), blend.apply(*frames.chroma.chunk(2)))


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


def pyramid_loss(model: GuidedBIN, scenes: Scenes, shutters: Tensor, kept: Tensor) -> Tensor:
    """Equation 11: every level's pixel loss, and the cycle loss."""
    restored = restore(model, scenes, shutters, kept)
    deblurred, middle = _final_errors(restored, scenes)
    halfway = _decibels(_error(restored.pairs.middle, halve(by_time(scenes["halfway_luma"]))))
    truth, blurry = halve(by_time(scenes["true_luma"][:, :2])), halve(by_time(scenes["luma"][:, 1:3]))
    coarse = paths = truth.new_zeros(())
    for estimate in (restored.drafts, restored.frames.coarse):
        coarse = coarse + _decibels(_error(estimate.luma, truth)).mean()
        # The right blur turns the truth into the input.
        paths = paths + _decibels(_error(Blur(estimate.path, estimate.bend).apply(truth), blurry)).mean()

    # Equation 13. Level 1's middle frame keeps the blur, so level 3's is blurred again to meet it.
    temporary, motion = restored.pairs.middle.chunk(3)[1].detach(), restored.pairs.motion.chunk(3)[1].detach()
    blur = Blur(motion * scenes["shutter"].view(-1, 1, 1, 1), torch.zeros_like(motion))
    cycle = _decibels(_error(blur.apply(halve(restored.middle_luma)), temporary)) * (scenes["time"] == 0.5)
    helpers = 0.1 * coarse + 0.1 * paths + 0.3 * (halfway * restored.pairs.apart.flatten()).mean()
    return deblurred.mean() + middle.mean() + helpers + CYCLE_WEIGHT * cycle.mean()


def _as_estimated(rng: Generator, shutter: Tensor) -> Tensor:
    near = shutter.cpu().numpy() * np.exp(rng.normal(0, 0.07, len(shutter)))
    wrong = rng.uniform(0.2, LONGEST_SHUTTER, len(shutter))
    # A sharp scene with a closed shutter teaches level 2 nothing, so more of those are misjudged.
    is_wrong = rng.random(len(shutter)) < WRONG_SHUTTER_SHARE * np.where(near == 0, 2.5, 1)
    return torch.from_numpy(np.where(is_wrong, wrong, near)).float()


class PyramidTask(MuonTask):
    rate = 6e-3

    def __init__(self, model: GuidedBIN, scenes: Pool, validation: Pool, batch_scale: int = 1) -> None:
        super().__init__(nn.ModuleList([model.motion, model.deblur, model.middle]))
        self._model, self._scenes, self._validation = model, scenes, validation
        self._batches = [(count * batch_scale, side) for count, side in BATCHES]

    def loss(self, rng: Generator) -> Tensor:
        count, side = self._batches[rng.integers(len(BATCHES))]
        indices = rng.integers(len(self._scenes), size=count).tolist()
        samples = [varied(rng, cropped(rng, self._scenes.take([index]), side)) for index in indices]
        batch = {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}
        shutters = _as_estimated(rng, batch["shutter"].repeat(3)).to(self.device)
        kept = torch.from_numpy(rng.random((2 * count, 1, 1, 1)) > FORGETTING_SHARE).float().to(self.device)
        return pyramid_loss(self._model, batch, shutters, kept)

    def validate(self) -> dict[str, float]:
        rows = []
        for start in range(0, min(len(self._validation), 96), 4):
            scenes = self._validation.take(range(start, start + 4))
            errors = _final_errors(restore(self._model, scenes, scenes["shutter"].repeat(3)), scenes)
            rows.append(torch.stack([*errors, scenes["shutter"]]))
        deblurred, middle, shutter = torch.cat(rows, 1)
        return {
            "deblur": -deblurred[shutter > 0].mean().item(),
            "interp": -middle[shutter > 0].mean().item(),
            "sharp interp": -middle[shutter == 0].mean().item(),
        }
