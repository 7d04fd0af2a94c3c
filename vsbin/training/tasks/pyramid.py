"""Teaches the levels of the pyramid together, or levels 1 and 3 alone."""

from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.operators.sampling import halve
from vsbin.models.steps import Outputs
from vsbin.stream.plan import FRAME, PICTURE, SETTING
from vsbin.training.losses import band_energies, decibels, detail_error, picture_error, squared_error
from vsbin.training.pool import Pools, Scenes
from vsbin.training.task import Batch, Task
from vsbin.training.tasks.crops import as_source, augmented, draw_crops, whole
from vsbin.training.tasks.deconvolution import (
    deblurring_error,
    deconvolution_loss,
    deconvolve,
    draw_shutter_errors,
    learning_parts,
    told_shutter,
)
from vsbin.training.unrolled import Known, unroll

# Beside the error of the finished frames, in dB.
DETAIL_WEIGHT, MIDDLE_WEIGHT, CYCLE_WEIGHT = 16, 0.15, 0.05


class Restored(NamedTuple):
    level1: Outputs
    level2: Known  # of the blurred scenes alone
    new: Outputs


def restore(network: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Restored:
    """`shutter` stands in for the estimate of the first scenes. The others are sharp, and skip level 2."""
    blurred, source = len(shutter), as_source(scenes)
    # Only the middle interval has a truth. Level 2 reads two more on each side, and level 3 one.
    with torch.no_grad():
        source = unroll(network, source, {"intermediate_flow": (-2, -1, 1, 2) if blurred else (-1, 1)})
    source = unroll(network, source, {"intermediate_flow": (0,)})

    shutters = F.pad(shutter, (0, len(scenes["luma"]) - blurred)).view(-1, 1, 1, 1)
    no_path = torch.zeros_like(source["intermediate_flow"][0]["flow"])
    level2 = deconvolve(network, _first(source, blurred), shutter) if blurred else {}
    sharp = {frame: {**source[FRAME][frame], "path": no_path} for frame in (0, 1)}
    if blurred:
        for frame, kept in sharp.items():
            kept |= {name: torch.cat([level2["fine_deblur"][frame][name], kept[name][blurred:]]) for name in kept}

    for_level3: Known = {
        SETTING: {0: {"time": scenes["time"].view(-1, 1, 1, 1)}},
        "shutter": {frame: {"shutter": shutters} for frame in sharp},
        "fine_deblur": sharp,
        # The fusion is trained afterwards, on what this stage leaves.
        "restored": sharp,
        # Overlay matting has no weights, and the network is left to do what it can without it.
        "overlay_matting": {0: {"luma": source[FRAME][0]["luma"], "confidence": no_path[:, :1]}},
    }
    blend = Blend(**unroll(network, {**source, **for_level3}, {"flow_and_mask": (0,)})["flow_and_mask"][0])
    # Grain and the occlusion fallback are left out, since no truth could match them.
    new = {plane: blend.apply(Pair(sharp[0][plane], sharp[1][plane]))[0] for plane in PICTURE}
    return Restored(source["intermediate_flow"][0], level2, new)


def _first(known: Known, count: int) -> Known:
    return {
        step: {frame: {name: batch[:count] for name, batch in outputs.items()} for frame, outputs in results.items()}
        for step, results in known.items()
    }


def _truth(scenes: Scenes, index: int) -> Outputs:
    return {plane: scenes[f"true_{plane}"][:, index] for plane in PICTURE}


def pyramid_loss(network: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Tensor:
    """Equation 11: every level's pixel loss, and the cycle loss."""
    level1, level2, new = restore(network, scenes, shutter)
    truth, blurred = _truth(scenes, 2), len(shutter)
    middle = decibels(squared_error(level1["middle"], halve(scenes["true_luma"][:, 3])))
    # Equation 13. Level 1's middle frame keeps the blur, so level 3's is blurred again to meet it.
    path = level1["flow"].detach() * scenes["shutter"].view(-1, 1, 1, 1)
    reblurred = Kernel(path, torch.zeros_like(path)).blur(halve(new["luma"]))
    is_cycle = (scenes["time"] == 0.5) & (scenes["shutter"] > 0)
    cycle = decibels(squared_error(reblurred, level1["middle"].detach())) * is_cycle
    detail = detail_error(new["luma"], truth["luma"])
    loss = (picture_error(new, truth) + DETAIL_WEIGHT * detail + MIDDLE_WEIGHT * middle + CYCLE_WEIGHT * cycle).mean()
    return loss + deconvolution_loss(level2, scenes, blurred) if blurred else loss


class PyramidTask(Task):
    """With no blurred scenes it teaches levels 1 and 3 alone, at a quarter of the cost."""

    rate = 2e-3

    def __init__(self, network: GuidedBIN, sharp: Pools, blurred: Pools | None = None, batch_scale: int = 1) -> None:
        level2 = learning_parts(network) if blurred else []
        super().__init__(nn.ModuleList([network.intermediate_flow, *level2, network.flow_and_mask]))
        self._network = network
        # Each with its count in a batch.
        self._pools = [(blurred, 4 * batch_scale), (sharp, 4 * batch_scale)] if blurred else [(sharp, 6 * batch_scale)]
        self._blurred = self._pools[0][1] if blurred else 0

    def draw(self, rng: Generator, progress: float) -> Batch:
        counts = [(pools.training, count) for pools, count in self._pools]
        return draw_crops(rng, progress, counts) | draw_shutter_errors(rng, self._blurred)

    def loss(self, batch: Batch) -> Tensor:
        return pyramid_loss(self._network, augmented(batch), told_shutter(batch))

    def validate(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {}
        for (_, validation), _ in self._pools:
            for scenes in map(whole, validation.batches(4)):
                shutter = scenes["shutter"] if scenes["shutter"].any() else scenes["shutter"][:0]
                for name, values in _figures(self._network, scenes, shutter).items():
                    figures.setdefault(name, []).append(values)
        joined = {name: torch.cat(values) for name, values in figures.items()}
        return {name: values.mean().item() for name, values in joined.items() if len(values)}


def _figures(network: GuidedBIN, scenes: Scenes, shutter: Tensor) -> dict[str, Tensor]:
    """PSNRs; and the fine detail of new frames, as a share of the truth's."""
    _, level2, new = restore(network, scenes, shutter)
    psnr, is_real = -picture_error(new, _truth(scenes, 2)), scenes["is_real"] > 0
    if len(shutter):
        return {"deblur": -deblurring_error(level2, scenes, len(shutter)), "interp": psnr}
    ours, theirs = (band_energies(luma)[:, 1].exp().mean((1, 2)) for luma in (new["luma"], scenes["true_luma"][:, 2]))
    return {
        "sharp interp": psnr[~is_real],
        "real interp": psnr[is_real],
        "real detail": (ours / theirs).sqrt()[is_real],
    }
