"""Teaches the three levels of the pyramid, with a shutter that is given and not always right."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from vsbin.models.guided.blend import Blend
from vsbin.models.guided.exposure import Blur
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.sampling import halve
from vsbin.models.steps import Outputs
from vsbin.stream.plan import PICTURE
from vsbin.training.augment import cropped, varied
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool
from vsbin.training.scenes import SCORED, Scenes, supplied_by
from vsbin.training.takes import FRAME_TIMES, LONGEST_SHUTTER
from vsbin.training.unrolled import unroll

# Scenes in a batch, and their side. Small crops give variety, and large ones room for a long blur.
BATCHES = ((4, 96), (2, 128))
# Beyond about 43 dB a sample has nothing left to teach.
ERROR_FLOOR = 5e-5
CYCLE_WEIGHT = 0.05
WRONG_SHUTTER_SHARE = 0.05
# The steps that learn, and the frames at which they do.
LEARNING = {"motion": (-1, 0, 1), "draft": (0, 1), "sharpen": (0, 1), "aim": (0,)}

Restored = dict[str, Outputs]


def by_time(stacked: Tensor) -> Tensor:
    return stacked.transpose(0, 1).flatten(0, 1)


def restore(model: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Restored:
    """`shutter` has one for each scene, and stands in for the estimate."""
    estimate = {frame: {"shutter": shutter.view(-1, 1, 1, 1)} for frame in FRAME_TIMES}
    restored = unroll(model, {**supplied_by(scenes), "estimate": estimate}, LEARNING)
    # Grain is left off the new frame, since no truth could match it.
    blend = Blend(**restored["aim"])
    return restored | {"between": {plane: blend.apply(*restored["sharpen"][plane].chunk(2))[0] for plane in PICTURE}}


def _error(result: Tensor, truth: Tensor) -> Tensor:
    return (result - truth).square().mean((1, 2, 3))


def _decibels(error: Tensor) -> Tensor:
    """The logarithm lets an easy sample count as much as a hard one, as it does in a mean of PSNRs."""
    return 10 * torch.log10(error + ERROR_FLOOR)


def _final_errors(restored: Restored, scenes: Scenes) -> tuple[Tensor, Tensor]:
    """Of the deblurred frames and of the middle ones, weighted as an error in RGB would be."""
    luma, chroma = (
        _error(torch.cat([restored["sharpen"][plane], restored["between"][plane]]), by_time(scenes[f"true_{plane}"]))
        for plane in PICTURE
    )
    first, second, middle = _decibels(luma + 2 * chroma).chunk(3)
    return (first + second) / 2, middle


def pyramid_loss(model: GuidedBIN, scenes: Scenes, shutter: Tensor) -> Tensor:
    """Equation 11: every level's pixel loss, and the cycle loss."""
    restored = restore(model, scenes, shutter)
    pairs, draft, sharp = restored["motion"], restored["draft"], restored["sharpen"]
    deblurred, middle = _final_errors(restored, scenes)
    halfway = _decibels(_error(pairs["middle"], halve(by_time(scenes["halfway_luma"]))))
    # At the end of a shot a pair is one picture twice, and has no middle.
    halfway = halfway * by_time(scenes["luma"][:, 1:5].diff(dim=1)).flatten(1).any(1)
    truth, blurry = halve(by_time(scenes["true_luma"][:, :2])), halve(by_time(scenes["luma"][:, SCORED]))
    coarse = paths = truth.new_zeros(())
    drafted, refined = Blur(draft["path"], draft["bend"]), Blur(*sharp["blur"].chunk(2, 1))
    for luma, blur in ((draft["luma"], drafted), (sharp["coarse"], refined)):
        coarse = coarse + _decibels(_error(luma, truth)).mean()
        # The right blur turns the truth into the input.
        paths = paths + _decibels(_error(blur.apply(truth), blurry)).mean()

    # Equation 13. Level 1's middle frame keeps the blur, so level 3's is blurred again to meet it.
    temporary, motion = pairs["middle"].chunk(3)[1].detach(), pairs["motion"].chunk(3)[1].detach()
    blur = Blur(motion * scenes["shutter"].view(-1, 1, 1, 1), torch.zeros_like(motion))
    cycle = _decibels(_error(blur.apply(halve(restored["between"]["luma"])), temporary)) * (scenes["time"] == 0.5)
    helpers = 0.1 * coarse + 0.1 * paths + 0.3 * halfway.mean()
    return deblurred.mean() + middle.mean() + helpers + CYCLE_WEIGHT * cycle.mean()


def _as_estimated(rng: Generator, shutter: Tensor) -> Tensor:
    near = shutter.cpu().numpy() * np.exp(rng.normal(0, 0.1, len(shutter)))
    wrong = rng.uniform(0.2, LONGEST_SHUTTER, len(shutter))
    # A sharp scene with a closed shutter teaches level 2 nothing, so more of those are misjudged.
    is_wrong = rng.random(len(shutter)) < WRONG_SHUTTER_SHARE * np.where(near == 0, 2.5, 1)
    return torch.from_numpy(np.where(is_wrong, wrong, near)).float()


class PyramidTask(MuonTask):
    rate = 4e-3

    def __init__(self, model: GuidedBIN, scenes: Pool, validation: Pool, batch_scale: int = 1) -> None:
        super().__init__(nn.ModuleList([model.motion, model.deblur, model.middle]))
        self._model, self._scenes, self._validation = model, scenes, validation
        self._batches = [(count * batch_scale, side) for count, side in BATCHES]

    def loss(self, rng: Generator) -> Tensor:
        count, side = self._batches[rng.integers(len(BATCHES))]
        indices = rng.integers(len(self._scenes), size=count).tolist()
        samples = [varied(rng, cropped(rng, self._scenes.take([index]), side)) for index in indices]
        batch = {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}
        return pyramid_loss(self._model, batch, _as_estimated(rng, batch["shutter"]).to(self.device))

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
