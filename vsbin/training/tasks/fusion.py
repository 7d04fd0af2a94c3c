"""Teaches the fusion. The rest of level 2 is trained and has already run, so a step costs little."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.guided.network import GuidedBIN
from vsbin.models.steps import Outputs
from vsbin.stream.plan import FRAME, PICTURE
from vsbin.training import augment
from vsbin.training.losses import picture_error
from vsbin.training.pool import Pools, Scenes
from vsbin.training.scenes.fusion import FRAMES, SIZE
from vsbin.training.task import Batch, Task
from vsbin.training.tasks.crops import whole
from vsbin.training.unrolled import Known, by_frame, unroll

BATCH, CROP = 3, 160
# How often each frame of a shot is the one to restore. Those near its ends have fewer neighbours.
TARGET_ODDS = np.array([1, 1.5, 3, 5, 5, 5, 3, 1.5, 1])


class FusionTask(Task):
    rate = 6e-3

    def __init__(self, network: GuidedBIN, scenes: Pools, batch_scale: int = 1) -> None:
        assert network.fusion
        super().__init__(network.fusion)
        self._network, (self._scenes, self._validation), self._count = network, scenes, BATCH * batch_scale
        self._radius = network.config.fusion_radius

    def draw(self, rng: Generator, progress: float) -> Batch:
        self._scenes.advance(progress)
        targets = rng.choice(FRAMES, (self._count, 1), p=TARGET_ODDS / TARGET_ODDS.sum())
        order = augment.draw_order(
            rng, (targets + np.arange(-self._radius, self._radius + 1)).clip(0, FRAMES - 1), FRAMES
        )
        views = augment.draw_views(rng, self._count, SIZE - CROP, 2)
        return self._scenes.take(self._scenes.choose(rng, self._count)) | order | views

    def loss(self, batch: Batch) -> Tensor:
        view, shown = augment.View(batch["axes"], batch["corner"], SIZE, CROP), batch["shown"]
        target = shown[:, self._radius, None]
        scenes = {name: view.of(augment.picked(batch[name], shown)) for name in PICTURE}
        scenes |= {
            name: view.of(augment.picked(batch[name], target)) for name in ("blurry", "true_luma", "true_chroma")
        }
        scenes |= {name: augment.transformed(batch["hue"], scenes[name]) for name in ("chroma", "true_chroma")}
        scenes |= {
            "path": view.of_flows(augment.picked(batch["path"], shown)),
            "bend": view.of_flows(augment.picked(batch["bend"], target)),
            "flows": view.of_flows(augment.ordered_flows(batch["flows"], batch)),
            "camera": augment.picked(batch["camera"], shown).float(),
            "valid": batch["valid"],
            "shutter": batch["shutter"].float(),
        }
        return picture_error(self._fused(scenes), _truth(scenes)).mean()

    def _fused(self, scenes: Scenes) -> Outputs:
        """The truth, the blurry frame and the bend are of the middle frame alone."""
        first = -self._radius
        deconvolved = by_frame(first, **{name: scenes[name] for name in (*PICTURE, "path")})
        deconvolved[0] = {**deconvolved[0], "bend": scenes["bend"][:, 0]}
        odds, level = scenes["camera"].chunk(2, 2)
        supplied: Known = {
            FRAME: by_frame(0, luma=scenes["blurry"]),
            "flow": by_frame(first, flows=scenes["flows"], valid=scenes["valid"][..., None, None, None]),
            "shutter": {0: {"shutter": scenes["shutter"].view(-1, 1, 1, 1)}},
            "linear_light": by_frame(first, odds=odds),
            "noise": by_frame(first, level=level),
            "fine_deblur": deconvolved,
        }
        return unroll(self._network, supplied, {"fusion": [0]})["fusion"][0]

    def validate(self) -> dict[str, float]:
        """In dB, of each shot's middle frame."""
        middle, gains = FRAMES // 2, []
        first, last = middle - self._radius, middle + self._radius
        for shots in self._validation.batches(BATCH):
            scenes = {name: shots[name][:, first : last + 1] for name in (*PICTURE, "path", "camera")}
            scenes |= {name: shots[name][:, middle, None] for name in ("blurry", "bend", "true_luma", "true_chroma")}
            scenes = whole(scenes | {"flows": shots["flows"][:, first:last], "shutter": shots["shutter"]})
            before = {plane: shots[plane][:, middle] for plane in PICTURE}
            gains.append(picture_error(before, _truth(scenes)) - picture_error(self._fused(scenes), _truth(scenes)))
        return {"gain": torch.cat(gains).mean().item(), "least gain": torch.cat(gains).min().item()}


def _truth(scenes: Scenes) -> Outputs:
    return {plane: scenes[f"true_{plane}"][:, 0] for plane in PICTURE}
