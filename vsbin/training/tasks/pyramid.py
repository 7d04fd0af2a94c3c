"""Teaches the pyramid. Level 2 is given a shutter that is not always right, as the estimate is not."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.guided.camera.noise import STOPS
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.operators.sampling import halve
from vsbin.models.steps import Outputs
from vsbin.stream.plan import FRAME, PICTURE, SETTING
from vsbin.training import augment
from vsbin.training.losses import band_energies, decibels, detail_error, picture_error, squared_error
from vsbin.training.pool import Pools, Scenes
from vsbin.training.scenes.camera import LONGEST_SHUTTER, SHUTTER_ERROR
from vsbin.training.scenes.pyramid import FRAME_TIMES, SCORED, SIZE
from vsbin.training.task import Batch, Task
from vsbin.training.unrolled import Known, across, by_frame, unroll

CROP = 128
# The shares of scenes whose shot is cut to the middle two frames, and whose shot starts or ends near them.
TWO_FRAMES_SHARE, SHOT_END_SHARE = 0.08, 0.07
WRONG_SHUTTER_SHARE = 0.04
# Beside the error of the finished frames, in dB.
DETAIL_WEIGHT, MIDDLE_WEIGHT, COARSE_WEIGHT, KERNEL_WEIGHT, CYCLE_WEIGHT = 16, 0.15, 0.1, 0.1, 0.05


class Restored(NamedTuple):
    level1: Outputs
    level2: Known  # of the blurred scenes alone
    new: Outputs


def restore(network: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Restored:
    """`shutter` stands in for the estimate of the first scenes. The others are sharp, and skip level 2."""
    blurred, first = len(shutter), FRAME_TIMES[0]
    source: Known = {
        FRAME: by_frame(first, luma=scenes["luma"], chroma=scenes["chroma"]),
        "flow": by_frame(first, flows=scenes["flows"], valid=scenes["valid"][..., None, None, None]),
    }
    # Only the middle interval has a truth. Level 2 reads two more on each side, and level 3 one.
    with torch.no_grad():
        source = unroll(network, source, {"intermediate_flow": (-2, -1, 1, 2) if blurred else (-1, 1)})
    source = unroll(network, source, {"intermediate_flow": (0,)})

    shutters = F.pad(shutter, (0, len(scenes["luma"]) - blurred)).view(-1, 1, 1, 1)
    no_path, level2 = torch.zeros_like(source["intermediate_flow"][0]["flow"]), {}
    sharp = {frame: {**source[FRAME][frame], "path": no_path} for frame in (0, 1)}
    if blurred:
        estimate = {frame: {"shutter": shutters[:blurred]} for frame in FRAME_TIMES}
        learning = ["coarse_deblur", "fine_deblur", *["noise"] * network.config.conditioning]
        supplied = {**_first(source, blurred), "shutter": estimate}
        level2 = dict(unroll(network, supplied, dict.fromkeys(learning, (0, 1))))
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


def _scored(stack: Tensor, blurred: int) -> Tensor:
    """The first two frames of the blurred scenes, as level 2 batches them."""
    return stack[:blurred, :2].transpose(0, 1).flatten(0, 1)


def _deblurring_error(level2: Known, scenes: Scenes, blurred: int) -> Tensor:
    sharp = {plane: across(level2, "fine_deblur", plane, (0, 1)) for plane in PICTURE}
    return picture_error(sharp, {plane: _scored(scenes[f"true_{plane}"], blurred) for plane in PICTURE})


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
    if not blurred:
        return loss

    def of_both_steps(*outputs: str) -> Tensor:
        steps = zip(("coarse_deblur", "fine_deblur"), outputs, strict=True)
        return torch.cat([level2[step][frame][output] for step, output in steps for frame in (0, 1)])

    stacks = scenes["true_luma"], scenes["luma"][:, SCORED]
    sharp, blurry = (torch.cat([halve(_scored(stack, blurred))] * 2) for stack in stacks)
    coarse = decibels(squared_error(of_both_steps("luma", "coarse"), sharp))
    # The right kernel turns the truth into the input.
    kernel = Kernel(of_both_steps("path", "path"), of_both_steps("bend", "bend"))
    loss = (
        loss + 2 * (COARSE_WEIGHT * coarse + KERNEL_WEIGHT * decibels(squared_error(kernel.blur(sharp), blurry))).mean()
    )
    if network.noise:
        levels = across(level2, "noise", "level", (0, 1)).flatten() * STOPS
        loss = loss + F.smooth_l1_loss(levels, scenes["noise"][:blurred].repeat(2))
    return loss + _deblurring_error(level2, scenes, blurred).mean()


class PyramidTask(Task):
    """With no blurred scenes it teaches levels 1 and 3 alone, at a quarter of the cost."""

    rate = 2e-3

    def __init__(self, network: GuidedBIN, sharp: Pools, blurred: Pools | None = None, batch_scale: int = 1) -> None:
        level2 = [network.noise, network.coarse_deblur, network.fine_deblur] if blurred else []
        super().__init__(nn.ModuleList(filter(None, [network.intermediate_flow, *level2, network.flow_and_mask])))
        self._network = network
        # Each with its count in a batch.
        self._pools = [(blurred, 4 * batch_scale), (sharp, 4 * batch_scale)] if blurred else [(sharp, 6 * batch_scale)]
        self._blurred = self._pools[0][1] if blurred else 0

    def draw(self, rng: Generator, progress: float) -> Batch:
        parts = []
        for (pool, _), count in self._pools:
            pool.advance(progress)
            parts.append(pool.take(pool.choose(rng, count)))
        scenes = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        count, last = len(scenes["time"]), len(FRAME_TIMES) - 1
        ends = rng.integers(1, SCORED.start + 1, (2, count)) * (rng.random((2, count)) < SHOT_END_SHARE)
        ends[:, rng.random(count) < TWO_FRAMES_SHARE] = SCORED.start
        order = augment.draw_order(rng, np.arange(last + 1).clip(ends[0, :, None], last - ends[1, :, None]), last + 1)
        told = augment.as_tensors(
            error=np.exp(rng.normal(0, SHUTTER_ERROR, self._blurred)),
            wrong=rng.uniform(0.2, LONGEST_SHUTTER, self._blurred) * (rng.random(self._blurred) < WRONG_SHUTTER_SHARE),
        )
        return scenes | augment.draw_views(rng, count, SIZE - CROP, 2) | order | told

    def loss(self, batch: Batch) -> Tensor:
        shutter = torch.where(batch["wrong"] > 0, batch["wrong"], batch["shutter"][: self._blurred] * batch["error"])
        return pyramid_loss(self._network, augmented(batch), shutter)

    def validate(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {}
        for (_, validation), _ in self._pools:
            for scenes in validation.batches(4):
                scenes["valid"] = torch.ones_like(scenes["flows"][:, :, 0, 0, 0])
                shutter = scenes["shutter"] if scenes["shutter"].any() else scenes["shutter"][:0]
                for name, values in _figures(self._network, scenes, shutter).items():
                    figures.setdefault(name, []).append(values)
        joined = {name: torch.cat(values) for name, values in figures.items()}
        return {name: values.mean().item() for name, values in joined.items() if len(values)}


def augmented(batch: Batch) -> Scenes:
    view = augment.View(batch["axes"], batch["corner"], SIZE, CROP)
    scenes = {name: batch[name].float() for name in ("shutter", "noise", "valid")}
    is_reversed = batch["is_reversed"]
    scenes["time"] = (is_reversed - batch["time"]).abs()
    scenes["flows"] = augment.ordered_flows(view.of_flows(batch["flows"]), batch)
    for plane in PICTURE:
        first, second, others = view.of(batch[f"true_{plane}"]).split([1, 1, 2], 1)
        swap = is_reversed.view(-1, 1, 1, 1, 1)
        scenes[f"true_{plane}"] = torch.cat([first.lerp(second, swap), second.lerp(first, swap), others], 1)
        scenes[plane] = augment.picked(view.of(batch[plane]), batch["shown"])
    return scenes | {name: augment.transformed(batch["hue"], scenes[name]) for name in ("chroma", "true_chroma")}


def _figures(network: GuidedBIN, scenes: Scenes, shutter: Tensor) -> dict[str, Tensor]:
    """PSNRs; and the fine detail of new frames, as a share of the truth's."""
    _, level2, new = restore(network, scenes, shutter)
    psnr, is_real = -picture_error(new, _truth(scenes, 2)), scenes["is_real"] > 0
    if len(shutter):
        return {"deblur": -_deblurring_error(level2, scenes, len(shutter)), "interp": psnr}
    ours, theirs = (band_energies(luma)[:, 1].exp().mean((1, 2)) for luma in (new["luma"], scenes["true_luma"][:, 2]))
    return {
        "sharp interp": psnr[~is_real],
        "real interp": psnr[is_real],
        "real detail": (ours / theirs).sqrt()[is_real],
    }
