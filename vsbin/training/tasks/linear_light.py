"""Teaches the linear-light classifier to tell the two of each pair apart."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.camera.linear_light import log_odds
from vsbin.models.guided.network import GuidedBIN
from vsbin.stream.plan import FRAME
from vsbin.training.augment import View, as_tensors, draw_views
from vsbin.training.pool import Pools
from vsbin.training.scenes.camera import SHUTTER_ERROR
from vsbin.training.task import Batch, Task
from vsbin.training.unrolled import Known, by_frame, unroll

PAIRS = 16
# A whole frame has up to this many times the spots of a scene, and may show nothing else than the scene does.
LARGEST_FRAME = 12


class LinearLightTask(Task):
    rate = 2e-2

    def __init__(self, network: GuidedBIN, scenes: Pools, batch_scale: int = 1) -> None:
        assert network.linear_light
        super().__init__(network.linear_light)
        self._network, (self._scenes, self._validation), self._pairs = network, scenes, PAIRS * batch_scale

    def draw(self, rng: Generator, progress: float) -> Batch:
        self._scenes.advance(progress)
        count = self._pairs
        drawn = as_tensors(error=np.exp(rng.normal(0, SHUTTER_ERROR, count)), sizes=LARGEST_FRAME ** rng.random(count))
        return self._scenes.take(self._scenes.choose(rng, count)) | draw_views(rng, count, 0, 1) | drawn

    def loss(self, batch: Batch) -> Tensor:
        view = View(batch["axes"], batch["corner"], *batch["luma"].shape[-2:])
        summaries = self._summaries(
            view.of(batch["luma"]), view.of_flows(batch["flows"]), batch["shutter"] * batch["error"]
        )
        coded, linear = log_odds((summaries * batch["sizes"].view(-1, 1, 1, 1, 1)).flatten(0, 1)).view(-1, 2).unbind(1)
        return (F.softplus(coded) + F.softplus(-linear)).mean() / 2

    def _summaries(self, luma: Tensor, flows: Tensor, shutter: Tensor) -> Tensor:
        """As (pairs, 2, ...)."""
        luma, flows = luma.flatten(0, 1), flows.flatten(0, 1)
        supplied: Known = {
            FRAME: by_frame(-1, luma=luma),
            "flow": by_frame(-1, flows=flows, valid=torch.ones_like(flows[..., :1, :1, :1])),
            "shutter": {0: {"shutter": torch.stack([shutter] * 2, 1).view(-1, 1, 1, 1)}},
        }
        return unroll(self._network, supplied, {"linear_light": [0]})["linear_light"][0]["summary"].unflatten(
            0, (-1, 2)
        )

    def validate(self) -> dict[str, float]:
        (pairs,) = self._validation.batches(1 << 20)
        summaries = self._summaries(pairs["luma"], pairs["flows"], pairs["shutter"])
        (coded, linear), shares = log_odds(summaries.flatten(0, 1)).view(-1, 2).T, pairs["odds"] / pairs["odds"].sum()
        return {"linear missed": shares[linear <= 0].sum().item(), "coded misjudged": shares[coded > 0].sum().item()}
