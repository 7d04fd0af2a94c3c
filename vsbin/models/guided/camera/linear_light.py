"""The linear-light classifier.

A camera averages light, so its blur favours what is bright. Frames that were blended afterwards average coded values,
and do not. The shape of a blurred edge tells the two apart.
"""

import torch
from torch import Tensor, nn

from vsbin.models.guided.context import FrameContext, frame_gain
from vsbin.models.interface import HalfSafe
from vsbin.models.operators.gain import normalised
from vsbin.models.operators.sampling import halve, length, sample_along, warp
from vsbin.models.operators.unet import Projection, compress, compress_length, training_precision
from vsbin.models.steps import Declared, Given, Outputs, step

# Places along the blur, in blur lengths: in the frame, and those of them that are found in its neighbours too.
PROFILE = tuple(eighths / 8 for eighths in range(-8, 9))
SHARED = slice(4, 13, 2)
WIDTH = 48
# A lower contrast than this is mostly noise.
FAINTEST = 0.01
# The spots' total weight at which a frame's odds count half.
HALF_WEIGHT = 2.5
# The span of the log odds that are met. Like any result, they are handed on at a scale of about 1.
ODDS = 8


def log_odds(summary: Tensor) -> Tensor:
    """Of linear light. Spots of one picture share their mistakes, so the count of them saturates."""
    weight, logits = summary.chunk(2, 1)
    return ODDS * logits / (weight + HALF_WEIGHT)


class LinearLightClassifier(HalfSafe):
    """Looks at one spot in each 4×4 block, and at each alone."""

    def __init__(self) -> None:
        super().__init__()
        widths = (len(PROFILE) + 2 * len(PROFILE[SHARED]) + 5, WIDTH, WIDTH)
        self.layers = nn.ModuleList(nn.Conv2d(inputs, WIDTH, 1) for inputs in widths)
        self.answer = Projection(WIDTH, 2)

    def declare(self) -> list[Declared]:
        @step(reads=FrameContext.READS, gives=("odds",))
        def linear_light(given: Given) -> Outputs:
            return normalised(self, given, frame_gain(given))

        return [linear_light]

    def forward(self, given: Given) -> Outputs:
        """For training it gives the `summary` too: the spots' total weight, then the weighted sum of their logits."""
        context = FrameContext(given)
        previous, luma, following = context.luma
        path = halve(context.path) / 2
        profile = sample_along(luma, path, PROFILE)
        level = profile.mean(1, keepdim=True)
        shape = profile - level
        contrast = torch.sqrt((shape * shape).mean(1, keepdim=True) + FAINTEST**2)
        cues = [shape / contrast]
        along = torch.cat([path * place for place in PROFILE[SHARED]], 1).unflatten(1, (-1, 2))
        for neighbour, flow in ((previous, context.backward), (following, context.forward)):
            theirs = warp(neighbour, (along + halve(flow).unsqueeze(1) / 2).flatten(1, 2))
            cues.append(compress((theirs - profile[:, SHARED]) / contrast, 3))
        # The transfer curve bends an edge by its contrast over its level.
        bend, pixels = contrast / (level.abs() + contrast + 0.03), 4 * length(path)
        cues += [bend * 6 - 1, level * 3 - 1.5, torch.log(contrast * 30), compress_length(pixels) - 1.5]
        trust, logit = self._read([*cues, (context.shutter * 3 - 2).expand_as(level)]).chunk(2, 1)
        # The spots where a mistake would show decide.
        stake = 30 * (contrast - FAINTEST) * bend * (pixels - 1).clamp(0, 2)
        weight = torch.sigmoid(trust) * stake / (1 + stake)
        summary = torch.cat([weight, weight * logit], 1).sum((2, 3), keepdim=True)
        return {"odds": log_odds(summary) / ODDS, "summary": summary}

    def _read(self, cues: list[Tensor]) -> Tensor:
        features = torch.cat([cue.to(self.answer.head.weight.dtype) for cue in cues], 1)
        with training_precision(features):
            for layer in self.layers:
                features = torch.relu(layer(features))
        return self.answer(features)
