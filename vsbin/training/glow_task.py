"""Teaches the judge of glow to tell twins apart."""

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.camera.linear_light import log_odds
from vsbin.models.guided.network import GuidedBIN
from vsbin.training.augment import varied
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool
from vsbin.training.scenes import Scenes, supplied_by
from vsbin.training.takes import SHUTTER_ERROR
from vsbin.training.unrolled import unroll

PAIRS = 16
# A scene with less glow matters less, and is drawn less often.
TELLING_GLOW = 0.01
# A whole frame has up to this many times the spots of a scene, and may show nothing else than the scene does.
LARGEST_FRAME = 12


def _one_by_one(pairs: Scenes) -> Scenes:
    return {name: pairs[name].flatten(0, 1) for name in ("luma", "flows")}


def _stakes(pairs: Scenes) -> Tensor:
    return (pairs["glow"] / TELLING_GLOW).clamp(1e-3, 1)


class GlowTask(MuonTask):
    rate = 2e-2

    def __init__(self, model: GuidedBIN, scenes: Pool, validation: Pool) -> None:
        assert model.linear_light
        super().__init__(model.linear_light)
        self._model, self._scenes, self._validation = model, scenes, validation
        self._odds = scenes.each(_stakes)

    def _votes(self, scenes: Scenes, shutter: Tensor) -> Tensor:
        """As (pairs, twins, ...). `shutter` has one for each pair."""
        estimate = {0: {"shutter": shutter.repeat_interleave(2).view(-1, 1, 1, 1)}}
        made = unroll(self._model, {**supplied_by(scenes, -1), "shutter_estimate": estimate}, {"linear_light": [0]})
        return made["linear_light"]["summary"].unflatten(0, (-1, 2))

    def loss(self, rng: Generator) -> Tensor:
        pairs = self._scenes.take(rng.choice(len(self._odds), PAIRS, p=self._odds / self._odds.sum()))
        shutter = pairs["shutter"] * torch.exp(torch.randn_like(pairs["shutter"]) * SHUTTER_ERROR)
        votes = self._votes(varied(rng, _one_by_one(pairs)), shutter)
        odds = log_odds((votes * LARGEST_FRAME ** torch.rand_like(votes[:, :1, :1])).flatten(0, 1)).flatten()
        return F.binary_cross_entropy_with_logits(odds, odds.new_tensor([0, 1]).repeat(PAIRS))

    def validate(self) -> dict[str, float]:
        pairs = self._validation.take(range(len(self._validation)))
        coded, light = log_odds(self._votes(_one_by_one(pairs), pairs["shutter"]).flatten(0, 1)).view(-1, 2).T
        shares = _stakes(pairs) / _stakes(pairs).sum()
        return {"glow missed": shares[light <= 0].sum().item(), "coded misjudged": shares[coded > 0].sum().item()}
