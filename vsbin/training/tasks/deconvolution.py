"""Teaches level 2's deconvolution. It is given a shutter that is not always right, as the estimate is not."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.guided.camera.noise import STOPS
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.operators.sampling import halve
from vsbin.stream.plan import PICTURE
from vsbin.training import augment
from vsbin.training.losses import decibels, picture_error, squared_error
from vsbin.training.pool import Pools, Scenes
from vsbin.training.scenes.camera import LONGEST_SHUTTER, SHUTTER_ERROR
from vsbin.training.scenes.pyramid import FRAME_TIMES, SCORED
from vsbin.training.task import Batch, Task
from vsbin.training.tasks.crops import as_source, augmented, draw_crops, whole
from vsbin.training.unrolled import Known, across, unroll

BATCH = 4
WRONG_SHUTTER_SHARE = 0.04
# Beside the error of the finished frames, in dB.
COARSE_WEIGHT, KERNEL_WEIGHT = 0.1, 0.1


def learning_parts(network: GuidedBIN) -> list[nn.Module]:
    return list(filter(None, [network.noise, network.coarse_deblur, network.fine_deblur]))


def draw_shutter_errors(rng: Generator, count: int) -> Batch:
    return augment.as_tensors(
        error=np.exp(rng.normal(0, SHUTTER_ERROR, count)),
        wrong=rng.uniform(0.2, LONGEST_SHUTTER, count) * (rng.random(count) < WRONG_SHUTTER_SHARE),
    )


def told_shutter(batch: Batch) -> Tensor:
    """Of the batch's first scenes, which are the blurred ones."""
    return torch.where(batch["wrong"] > 0, batch["wrong"], batch["shutter"][: len(batch["error"])] * batch["error"])


def deconvolve(network: GuidedBIN, source: Known, shutter: Tensor) -> Known:
    """The two frames that have a truth."""
    estimate = {frame: {"shutter": shutter.view(-1, 1, 1, 1)} for frame in FRAME_TIMES}
    learning = ["coarse_deblur", "fine_deblur", *["noise"] * network.config.conditioning]
    return dict(unroll(network, {**source, "shutter": estimate}, dict.fromkeys(learning, (0, 1))))


def deblurring_error(level2: Known, scenes: Scenes, blurred: int) -> Tensor:
    sharp = {plane: across(level2, "fine_deblur", plane, (0, 1)) for plane in PICTURE}
    return picture_error(sharp, {plane: _scored(scenes[f"true_{plane}"], blurred) for plane in PICTURE})


def deconvolution_loss(level2: Known, scenes: Scenes, blurred: int) -> Tensor:
    def of_both_steps(*outputs: str) -> Tensor:
        steps = zip(("coarse_deblur", "fine_deblur"), outputs, strict=True)
        return torch.cat([level2[step][frame][output] for step, output in steps for frame in (0, 1)])

    stacks = scenes["true_luma"], scenes["luma"][:, SCORED]
    sharp, blurry = (torch.cat([halve(_scored(stack, blurred))] * 2) for stack in stacks)
    coarse = decibels(squared_error(of_both_steps("luma", "coarse"), sharp))
    # The right kernel turns the truth into the input.
    kernel = Kernel(of_both_steps("path", "path"), of_both_steps("bend", "bend"))
    loss = 2 * (COARSE_WEIGHT * coarse + KERNEL_WEIGHT * decibels(squared_error(kernel.blur(sharp), blurry))).mean()
    if "noise" in level2:
        levels = across(level2, "noise", "level", (0, 1)).flatten() * STOPS
        loss = loss + F.smooth_l1_loss(levels, scenes["noise"][:blurred].repeat(2))
    return loss + deblurring_error(level2, scenes, blurred).mean()


def _scored(stack: Tensor, blurred: int) -> Tensor:
    """The first two frames of the blurred scenes, as level 2 batches them."""
    return stack[:blurred, :2].transpose(0, 1).flatten(0, 1)


class DeconvolutionTask(Task):
    """Levels 1 and 3 stay as they are."""

    rate = 2e-3

    def __init__(self, network: GuidedBIN, scenes: Pools, batch_scale: int = 1) -> None:
        super().__init__(nn.ModuleList(learning_parts(network)))
        self._network, (self._scenes, self._validation), self._count = network, scenes, BATCH * batch_scale

    def draw(self, rng: Generator, progress: float) -> Batch:
        return draw_crops(rng, progress, [(self._scenes, self._count)]) | draw_shutter_errors(rng, self._count)

    def loss(self, batch: Batch) -> Tensor:
        scenes = augmented(batch)
        level2 = deconvolve(self._network, as_source(scenes), told_shutter(batch))
        return deconvolution_loss(level2, scenes, self._count)

    def validate(self) -> dict[str, float]:
        errors = []
        for scenes in map(whole, self._validation.batches(BATCH)):
            level2 = deconvolve(self._network, as_source(scenes), scenes["shutter"])
            errors.append(deblurring_error(level2, scenes, len(scenes["shutter"])))
        return {"deblur": -torch.cat(errors).mean().item()}
