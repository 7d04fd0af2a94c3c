"""Tells a blur of light, which favours what is bright, from one of coded values, by the shape of blurred edges."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.trio import Trio
from vsbin.models.network import HalfSafe
from vsbin.models.sampling import halve, length, sample_along, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import Projection, compress, compress_length, training_precision

# Places along the blur, in blur lengths: in the frame, and those of them that are found in its neighbours too.
PROFILE = tuple(eighths / 8 for eighths in range(-8, 9))
SHARED = slice(4, 13, 2)
WIDTH = 48
# A lower contrast than this is mostly noise.
FAINTEST = 0.01
# The spots' total weight at which a frame has half its say.
TELLING = 2.5
# The span of the log odds that are met. Like any result, they are handed on at a scale of about 1.
ODDS = 8


def log_odds(votes: Tensor) -> Tensor:
    """Of light. Spots of one picture share their mistakes, so the count of them saturates."""
    weight, opinion = votes.chunk(2, 1)
    return ODDS * opinion / (weight + TELLING)


class GlowJudge(HalfSafe):
    """Looks at one spot in each 4×4 block, and at each alone."""

    def __init__(self) -> None:
        super().__init__()
        widths = (len(PROFILE) + 2 * len(PROFILE[SHARED]) + 5, WIDTH, WIDTH)
        self.layers = nn.ModuleList(nn.Conv2d(inputs, WIDTH, 1) for inputs in widths)
        self.answer = Projection(WIDTH, 2)

    def declare(self) -> list[Declared]:
        @step(reads=Trio.READS, gives=("odds",))
        def glow(given: Given) -> Outputs:
            votes = self(Trio(given))
            return {"odds": log_odds(votes) / ODDS, "votes": votes}

        return [glow]

    def forward(self, seen: Trio) -> Tensor:
        """The spots' total weight, then their weighted opinion."""
        path = halve(seen.path) / 2
        profile = sample_along(seen.luma, path, PROFILE)
        level = profile.mean(1, keepdim=True)
        shape = profile - level
        contrast = torch.sqrt((shape * shape).mean(1, keepdim=True) + FAINTEST**2)
        cues = [shape / contrast]
        for neighbour, flow in seen.neighbours:
            start = halve(flow) / 2
            theirs = warp(neighbour, torch.cat([start + path * place for place in PROFILE[SHARED]], 1))
            cues.append(compress((theirs - profile[:, SHARED]) / contrast, 3))
        # The curve of light bends an edge by its contrast over its level.
        bend, pixels = contrast / (level.abs() + contrast + 0.03), 4 * length(path)
        cues += [bend * 6 - 1, level * 3 - 1.5, torch.log(contrast * 30), compress_length(pixels) - 1.5]
        say, opinion = self._read([*cues, (seen.shutter * 3 - 2).expand_as(level)]).chunk(2, 1)
        # The spots where a mistake would show decide.
        stake = 30 * (contrast - FAINTEST) * bend * (pixels - 1).clamp(0, 2)
        weight = torch.sigmoid(say) * stake / (1 + stake)
        return torch.cat([weight, weight * opinion], 1).sum((2, 3), keepdim=True)

    def _read(self, cues: list[Tensor]) -> Tensor:
        features = torch.cat([cue.to(self.answer.head.weight.dtype) for cue in cues], 1)
        with training_precision(features):
            for layer in self.layers:
                features = torch.relu(layer(features))
        return self.answer(features)
