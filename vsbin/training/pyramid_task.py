"""Teaches the three levels of the pyramid, with a shutter that is given and not always right."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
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
from vsbin.training.augment import cropped, varied
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool
from vsbin.training.scenes import SCORED, Scenes, speed_of, supplied_by
from vsbin.training.takes import FRAME_TIMES, LONGEST_SHUTTER, SHUTTER_ERROR
from vsbin.training.unrolled import unroll

# Scenes in a batch, and their side. Small crops give variety, and large ones room for a long blur.
BATCHES = ((6, 96), (3, 128))
# Sharp scenes skip level 2, so they cost a third as much. Each step has a batch of them too.
SHARP_WEIGHT = 0.5
# Beyond about 45 dB a sample has nothing left to teach.
ERROR_FLOOR = 3e-5
CYCLE_WEIGHT = 0.05
# In pixels.
TELLING_BLUR = 4
WRONG_SHUTTER_SHARE = 0.04
# The steps that learn, and the frames at which they do.
LEARNING = {
    "intermediate_flow": (-1, 0, 1),
    "noise": (0, 1),
    "coarse_deblur": (0, 1),
    "fine_deblur": (0, 1),
    "flow_and_mask": (0,),
}
LEARNING_IF_SHARP = {"intermediate_flow": (0,), "flow_and_mask": (0,)}

Restored = dict[str, Outputs]


def by_time(stacked: Tensor) -> Tensor:
    return stacked.transpose(0, 1).flatten(0, 1)


def restore(model: GuidedBIN, scenes: Scenes, shutter: Tensor | None) -> Restored:
    """`shutter` has one for each scene, and stands in for the estimate. With none, level 2 is skipped."""
    supplied = {**supplied_by(scenes, FRAME_TIMES[0]), SETTING: {0: {"time": scenes["time"].view(-1, 1, 1, 1)}}}
    if shutter is None:
        unblurred = {"path": scenes["flows"][:, 0, :2] * 0, "shutter": scenes["time"].view(-1, 1, 1, 1) * 0}
        kept = {frame: {**planes, **unblurred} for frame, planes in supplied[FRAME].items()}
        restored = unroll(model, {**supplied, "fine_deblur": kept, "shutter_estimate": kept}, LEARNING_IF_SHARP)
        restored["fine_deblur"] = {plane: by_time(scenes[plane][:, SCORED]) for plane in PICTURE}
    else:
        estimate = {frame: {"shutter": shutter.view(-1, 1, 1, 1)} for frame in FRAME_TIMES}
        restored = unroll(model, {**supplied, "shutter_estimate": estimate}, LEARNING)
    # Grain and falling back to the nearer frame are left out, since no truth could match them.
    blend = Blend(**restored["flow_and_mask"])
    new = {plane: blend.apply(Pair(*restored["fine_deblur"][plane].chunk(2)))[0] for plane in PICTURE}
    return restored | {"between": new}


def _error(result: Tensor, truth: Tensor) -> Tensor:
    return (result - truth).square().mean((1, 2, 3))


def _decibels(error: Tensor) -> Tensor:
    """The logarithm lets an easy sample count as much as a hard one, as it does in a mean of PSNRs."""
    return 10 * torch.log10(error + ERROR_FLOOR)


def _final_errors(restored: Restored, scenes: Scenes) -> tuple[Tensor, Tensor]:
    """Of the deblurred frames and of the middle ones, weighted as an error in RGB would be."""
    luma, chroma = (
        _error(
            torch.cat([restored["fine_deblur"][plane], restored["between"][plane]]), by_time(scenes[f"true_{plane}"])
        )
        for plane in PICTURE
    )
    first, second, middle = _decibels(luma + 2 * chroma).chunk(3)
    return (first + second) / 2, middle


def pyramid_loss(model: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Tensor:
    """Equation 11: every level's pixel loss, and the cycle loss."""
    restored = restore(model, scenes, shutter)
    pairs, draft, sharp = restored["intermediate_flow"], restored["coarse_deblur"], restored["fine_deblur"]
    deblurred, middle = _final_errors(restored, scenes)
    halfway = _decibels(_error(pairs["middle"], halve(by_time(scenes["halfway_luma"]))))
    # At the end of a shot a pair is one picture twice, and has no middle.
    halfway = halfway * by_time(scenes["luma"][:, 1:5].diff(dim=1)).flatten(1).any(1)
    truth, blurry = halve(by_time(scenes["true_luma"][:, :2])), halve(by_time(scenes["luma"][:, SCORED]))
    coarse = paths = truth.new_zeros(())
    drafted, refined = Kernel(draft["path"], draft["bend"]), Kernel(sharp["path"], sharp["bend"])
    for luma, blur in ((draft["luma"], drafted), (sharp["coarse"], refined)):
        coarse = coarse + _decibels(_error(luma, truth)).mean()
        # The right blur turns the truth into the input.
        paths = paths + _decibels(_error(blur.blur(truth), blurry)).mean()

    # Equation 13. Level 1's middle frame keeps the blur, so level 3's is blurred again to meet it.
    temporary, motion = pairs["middle"].chunk(3)[1].detach(), pairs["flow"].chunk(3)[1].detach()
    blur = Kernel(motion * scenes["shutter"].view(-1, 1, 1, 1), torch.zeros_like(motion))
    cycle = _decibels(_error(blur.blur(halve(restored["between"]["luma"])), temporary)) * (scenes["time"] == 0.5)
    helpers = 0.1 * coarse + 0.1 * paths + 0.3 * halfway.mean()
    if model.noise:
        helpers = helpers + F.smooth_l1_loss(restored["noise"]["level"].flatten() * STOPS, scenes["damage"].repeat(2))
    return deblurred.mean() + middle.mean() + helpers + CYCLE_WEIGHT * cycle.mean()


def sharp_loss(model: GuidedBIN, scenes: Scenes) -> Tensor:
    return _final_errors(restore(model, scenes, None), scenes)[1].mean()


def _as_estimated(rng: Generator, shutter: Tensor) -> Tensor:
    near = shutter.cpu().numpy() * np.exp(rng.normal(0, SHUTTER_ERROR, len(shutter)))
    wrong = rng.uniform(0.2, LONGEST_SHUTTER, len(shutter))
    is_wrong = (rng.random(len(shutter)) < WRONG_SHUTTER_SHARE) | (near == 0)
    return torch.from_numpy(np.where(is_wrong, wrong, near)).float()


class PyramidTask(MuonTask):
    rate = 2.5e-3

    def __init__(self, model: GuidedBIN, scenes: Pool, validation: Pool, batch_scale: int = 1) -> None:
        super().__init__(
            nn.ModuleList(part for part in model.children() if part not in (model.shutter, model.linear_light))
        )
        self._model, self._scenes, self._validation = model, scenes, validation
        self._batches = [(count * batch_scale, side) for count, side in BATCHES]
        shutters = scenes.each(lambda shard: shard["shutter"])
        speeds = scenes.each(lambda shard: speed_of(shard["flows"][:, SCORED.start]))
        self._sharp_odds = (shutters == 0) + 1e-9
        # A short blur has little to teach. A few sharp scenes go through level 2 as well, misjudged.
        self._blurred_odds = np.where(shutters, (speeds * shutters / TELLING_BLUR).clip(0.15, 1), 0.04)

    def _batch(self, rng: Generator, odds: NDArray[np.float64]) -> Scenes:
        count, side = self._batches[rng.integers(len(self._batches))]
        indices = rng.choice(len(odds), count, p=odds / odds.sum()).tolist()
        samples = [varied(rng, cropped(rng, self._scenes.take([index]), side)) for index in indices]
        return {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}

    def loss(self, rng: Generator) -> Tensor:
        blurred, sharp = self._batch(rng, self._blurred_odds), self._batch(rng, self._sharp_odds)
        shutter = _as_estimated(rng, blurred["shutter"]).to(self.device)
        return pyramid_loss(self._model, blurred, shutter) + SHARP_WEIGHT * sharp_loss(self._model, sharp)

    def validate(self) -> dict[str, float]:
        rows = []
        for start in range(0, min(len(self._validation), 96), 4):
            scenes = self._validation.take(range(start, start + 4))
            errors = _final_errors(restore(self._model, scenes, scenes["shutter"]), scenes)
            rows.append(torch.stack([*errors, scenes["shutter"]]))
        deblurred, middle, shutter = torch.cat(rows, 1)
        return {
            "deblur": -deblurred[shutter > 0].mean().item(),
            "interp": -middle[shutter > 0].mean().item(),
            "sharp interp": -middle[shutter == 0].mean().item(),
        }
