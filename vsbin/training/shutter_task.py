"""Teaches the shutter estimator. Several small scenes with one shutter stand in for one large frame."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.camera.shutter import CLASSES, ShutterEstimator
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool

GROUPS = 10
GROUP_SIZE = 5
# In pixels a frame. A slower scene says little of its shutter, and is drawn less often.
TELLING_SPEED = 6
# A whole frame has up to this many times the cells of a scene, and may show nothing else than the scene does.
LARGEST_FRAME = 30
# With no evidence this is the belief in a sharp picture, and it is enough to leave one alone.
SHARP_SHARE = 0.42
# In validation, the belief that counts as a verdict of blur.
CONVINCED = 0.75


def _two_nearest_classes(shutter: Tensor) -> Tensor:
    return (1 - (shutter[:, None] * 8 - torch.arange(CLASSES)).abs()).relu()


class ShutterTask(MuonTask):
    rate = 8e-3

    def __init__(self, estimator: ShutterEstimator, scenes: Pool, validation: Pool) -> None:
        super().__init__(estimator)
        self._estimator, self._scenes, self._validation = estimator, scenes, validation
        self._shutter = scenes.each(lambda shard: shard["shutter"])
        self._odds = (scenes.each(lambda shard: shard["speed"]) / TELLING_SPEED).clip(0.1, 1)

    def _group(self, rng: Generator) -> list[int]:
        shutter = 0 if rng.random() < SHARP_SHARE else rng.choice(self._shutter[self._shutter > 0])
        alike = np.flatnonzero(np.abs(self._shutter - shutter) < 0.03)
        odds = self._odds[alike]
        return list(rng.choice(alike, GROUP_SIZE, p=odds / odds.sum()))

    def loss(self, rng: Generator) -> Tensor:
        scenes = self._scenes.take(index for _ in range(GROUPS) for index in self._group(rng))
        evidence = scenes["evidence"].flip([axis for axis in (3, 4) if rng.random() < 0.5])
        votes = self._estimator.summary((evidence.mT if rng.random() < 0.5 else evidence).unbind(1))
        sizes = LARGEST_FRAME ** torch.rand_like(votes[:, :1])
        truth = _two_nearest_classes(scenes["shutter"])
        alone = F.cross_entropy(self._estimator.logits(votes * sizes).flatten(1), truth)
        together = self._estimator.logits((votes * sizes).unflatten(0, (GROUPS, -1)).mean(1)).flatten(1)
        return alone + F.cross_entropy(together, truth.unflatten(0, (GROUPS, -1)).mean(1))

    def validate(self) -> dict[str, float]:
        scenes = self._validation.take(range(len(self._validation)))
        history, shutter = scenes["evidence"].unbind(1), scenes["shutter"]
        lengths, beliefs = self._estimator.decide(self._estimator.summary(history))
        is_blurred, is_taken_so = shutter > 0, beliefs.flatten() > CONVINCED
        return {
            "median error": (lengths.flatten() - shutter)[is_blurred].abs().median().item(),
            "blur missed": 1 - is_taken_so[is_blurred].float().mean().item(),
            "sharp misjudged": is_taken_so[~is_blurred].float().mean().item(),
        }
