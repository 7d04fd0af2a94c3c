"""Teaches the shutter estimator. Several small scenes with one shutter stand in for one large frame."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.camera.shutter import CLASSES
from vsbin.models.guided.camera.shutter_pooling import likely_shutter
from vsbin.models.guided.network import GuidedBIN
from vsbin.training.augment import as_tensors
from vsbin.training.pool import Pools
from vsbin.training.task import Batch, Task

GROUPS, GROUP_SIZE = 10, 5
# In pixels a frame. A slower scene says little of its shutter, and is drawn less often.
TELLING_SPEED = 6
# A whole frame has up to this many times the cells of a scene, and may show nothing else than the scene does.
LARGEST_FRAME = 30
# Where a frame shows nothing, this is the belief in a sharp picture. With more, slow blurred shots stay shut.
SHARP_SHARE = 0.28
# In validation, the belief that counts as a finding of blur.
CONVINCED = 0.75


class ShutterTask(Task):
    rate = 8e-3

    def __init__(self, network: GuidedBIN, scenes: Pools, batch_scale: int = 1) -> None:
        super().__init__(network.shutter)
        self._estimator, (self._scenes, self._validation), self._groups = network.shutter, scenes, GROUPS * batch_scale

    def draw(self, rng: Generator, progress: float) -> Batch:
        self._scenes.advance(progress)
        scenes = self._scenes.take(index for _ in range(self._groups) for index in self._group(rng))
        features = scenes["features"].flip([axis for axis in (3, 4) if rng.random() < 0.5])
        sizes = as_tensors(sizes=LARGEST_FRAME ** rng.random((len(features), 1, 1, 1)))
        return {"features": features.mT if rng.random() < 0.5 else features, "shutter": scenes["shutter"]} | sizes

    def _group(self, rng: Generator) -> list[int]:
        """They share a shutter, and all or none of them are out of focus."""
        shutters, speeds, is_soft = (self._scenes.numbers[name] for name in ("shutter", "speed", "defocus"))
        first = rng.choice(np.flatnonzero((shutters == 0) == (rng.random() < SHARP_SHARE)))
        alike = np.flatnonzero((np.abs(shutters - shutters[first]) < 0.03) & ((is_soft > 0) == (is_soft[first] > 0)))
        odds = (speeds[alike] / TELLING_SPEED).clip(0.1, 1)
        return list(rng.choice(alike, GROUP_SIZE, p=odds / odds.sum()))

    def loss(self, batch: Batch) -> Tensor:
        summaries = self._estimator.summary(batch["features"].float().unbind(1)) * batch["sizes"]
        # Each shutter lies between two classes.
        truth = (
            1 - (batch["shutter"].float()[:, None] * 8 - torch.arange(CLASSES, device=summaries.device)).abs()
        ).relu()
        alone = F.cross_entropy(self._estimator.logits(summaries).flatten(1), truth)
        together = self._estimator.logits(summaries.unflatten(0, (-1, GROUP_SIZE)).mean(1)).flatten(1)
        return alone + F.cross_entropy(together, truth.unflatten(0, (-1, GROUP_SIZE)).mean(1))

    def validate(self) -> dict[str, float]:
        (scenes,) = self._validation.batches(1 << 20)
        beliefs = self._estimator.beliefs(self._estimator.summary(scenes["features"].unbind(1)))
        found = likely_shutter(F.normalize(beliefs, 1), self._estimator.at_least).flatten()
        errors, is_blurred, is_soft = found - scenes["shutter"], scenes["shutter"] > 0, scenes["defocus"] > 0
        is_found = beliefs.sum(1).flatten() > CONVINCED
        return {
            "median error": errors[is_blurred].abs().median().item(),
            "too long if soft": errors[is_blurred & is_soft & (scenes["shutter"] < 0.5)].mean().item(),
            "blur missed": 1 - is_found[is_blurred].float().mean().item(),
            "sharp misjudged": is_found[~is_blurred].float().mean().item(),
        }
