"""Teaches the matcher: its flows, and directly the correlations behind them, which is much faster."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.flow.lucas_kanade import swapped
from vsbin.models.flow.matcher import Match, cell_centres
from vsbin.models.flow.search import shift_table
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.operators.sampling import length, size_of, square, warp
from vsbin.training.augment import View, as_tensors, draw_views, transformed
from vsbin.training.pool import Pools
from vsbin.training.scenes.matcher import REAL_ODDS, SIZE
from vsbin.training.task import Batch, Task

BATCH, CROP = 8, 128
# Pictures have this many pixels for each cell of the flow.
CELL = 4
# The second frame is cropped elsewhere this often, which adds a jump of the camera.
JUMP_SHARE = 0.35
# From the search to the last update.
FLOW_WEIGHTS = (0.1, 0.25, 0.5, 1)
CORRELATION_WEIGHT = 0.06


class MatcherTask(Task):
    rate = 8e-3

    def __init__(self, network: GuidedBIN, scenes: Pools, batch_scale: int = 1) -> None:
        assert network.flow.matcher
        super().__init__(network.flow.matcher)
        self._matcher, (self._scenes, self._validation), self._count = network.flow.matcher, scenes, BATCH * batch_scale

    def draw(self, rng: Generator, progress: float) -> Batch:
        self._scenes.advance(progress)
        count = self._count
        views, others = (draw_views(rng, count, SIZE - CROP, CELL) for _ in range(2))
        corner = torch.where(torch.from_numpy(rng.random((count, 1)) < JUMP_SHARE), others["corner"], views["corner"])
        # Each scene has its own contrast and saturation, and its two frames are lit a little differently.
        gain = np.exp(rng.normal(-0.15, 0.35, (count, 1, 1)) + rng.normal(0, 0.03, (count, 2, 1)))
        gain = (
            gain
            * np.stack([np.ones(count), *[rng.uniform(0.5, 1.3, count) * (rng.random(count) > 0.15)] * 2], 1)[:, None]
        )
        return self._scenes.take(self._scenes.choose(rng, count)) | views | {"jumped": corner} | as_tensors(gain=gain)

    def loss(self, batch: Batch) -> Tensor:
        axes, corners = torch.cat([batch["axes"]] * 2), torch.cat([batch["corner"], batch["jumped"]])
        view = View(axes, corners, SIZE, CROP)
        luma, chroma = (view.of(_by_frame(batch["pictures"])) * _by_frame(batch["gain"])[..., None, None]).split(
            [1, 2], 1
        )
        pictures = torch.cat([luma, transformed(torch.cat([batch["hue"]] * 2), chroma)], 1)
        jump = (corners - swapped(corners))[..., None, None] / CELL
        truth = transformed(axes, view.of(_by_frame(batch["flows"])) + jump)

        # A cell that is hidden in the other frame, or leaves it, has no match there.
        cells, side = cell_centres(truth, *size_of(truth)), truth.shape[-1]
        is_inside = ((cells + truth).abs().amax(1, keepdim=True) < side / 2).float()
        is_seen = is_inside * (length(truth + warp(swapped(truth), truth)) < 0.5 + 0.1 * length(truth))
        total = truth.new_zeros(())
        for weight, match in zip(FLOW_WEIGHTS, self._matcher.matches(pictures), strict=True):
            scale = side // match.flow.shape[-1]
            true, seen = F.avg_pool2d(truth, scale) / scale, F.avg_pool2d(is_seen, scale)
            # Large errors count for less than their size, so that the flow picks one motion and does not average two.
            error = torch.log1p(2 * scale * length(match.flow - true))
            total = total + weight * (error * (0.3 + 0.7 * seen)).mean()
            total = total + CORRELATION_WEIGHT * (_cross_entropy(match, true) * seen).mean()
        return total

    def validate(self) -> dict[str, float]:
        errors, kinds = [], []
        for scenes in self._validation.batches(BATCH):
            found = self._matcher(_by_frame(scenes["pictures"]))
            errors.append(8 * length(found - _by_frame(scenes["flows"])).flatten(1))
            kinds.append(scenes["odds"].repeat(2) == REAL_ODDS)
        pixels, is_real = torch.cat(errors), torch.cat(kinds)
        parts = {"real": pixels[is_real], "synthetic": pixels[~is_real]}
        return {f"{kind} over 4 px": (each > 4).float().mean().item() for kind, each in parts.items() if len(each)} | {
            "mean error": pixels.mean().item()
        }


def _by_frame(pairs: Tensor) -> Tensor:
    return pairs.transpose(0, 1).flatten(0, 1)


def _cross_entropy(match: Match, truth: Tensor) -> Tensor:
    """Of each cell's beliefs, against the places about its true match. It is 0 where none was compared."""
    if match.start is None:
        cells = cell_centres(truth, *size_of(truth))
        logits, wanted, places = match.logits.mT.unflatten(2, size_of(truth)), truth + cells, cells.flatten(1)
    else:
        shifts = tuple(square(round(match.logits.shape[1] ** 0.5) // 2))
        logits, wanted, places = match.logits, truth - match.start, shift_table(truth, shifts)
    shares = (1 - (wanted[:, :, None] - places[..., None, None]).abs()).relu().prod(1)
    return -(shares * logits.log_softmax(1)).sum(1, keepdim=True)
