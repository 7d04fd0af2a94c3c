"""What level 2 is told of how a frame was made. It cannot tell from any one spot, and would otherwise have to hedge."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.guided.camera.linear_light import ODDS
from vsbin.models.guided.camera.noise import STOPS
from vsbin.models.steps import Given
from vsbin.stream.plan import taps

# Each number is the mean of three frames'.
CONDITIONING_READS = taps("linear_light", "odds", -1, 0, 1) + taps("noise", "level", -1, 0, 1)
CONDITIONING_CUES = 2
# Cameras stop at a whole frame. A longer blur was made by averaging frames, as in the paper, mostly in coded values.
LONGEST_OF_CAMERAS = 1.05
# The prior log odds of linear light, as in training: up to that shutter, and beyond it.
FILMED, BLENDED = 0.85, -2.2


class Conditioning(NamedTuple):
    """The default is for a network that is told nothing, and takes the blur for one of coded values."""

    linear: Tensor | float = 0.0  # the belief in a blur of linear light
    cues: Tensor | None = None

    @classmethod
    def read(cls, given: Given) -> Self:
        numbers = torch.cat([given(*tap).detach() for tap in CONDITIONING_READS], 1)
        odds, noise = numbers.unflatten(1, (2, -1)).mean(2).chunk(2, 1)
        blended = ((given("shutter", "shutter") - LONGEST_OF_CAMERAS) * 4).clamp(0, 1)
        linear = torch.sigmoid(ODDS * odds + FILMED + (BLENDED - FILMED) * blended)
        return cls(linear, torch.cat([6 * linear - 3, 2 * STOPS * noise], 1))
