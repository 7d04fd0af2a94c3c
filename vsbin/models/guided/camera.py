"""What level 2 is told of how a frame was made. It cannot tell from any one spot, and would otherwise have to hedge."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.guided.damage import STOPS
from vsbin.models.guided.glow import ODDS
from vsbin.models.steps import Given
from vsbin.stream.plan import taps

JUDGED = taps("glow", "odds", -1, 0, 1) + taps("damage", "damage", -1, 0, 1)
CAMERA_CUES = 2
# Cameras stop at a whole frame. A longer blur was made by averaging frames, as in the paper, mostly in coded values.
LONGEST_OF_CAMERAS = 1.05
# The log odds of light before any evidence, as in training: up to that shutter, and beyond it.
FILMED, BLENDED = 0.85, -2.2


class Camera(NamedTuple):
    """A network with no judges takes the blur for one of coded values."""

    light: Tensor | float = 0.0  # the share of the glow to expect
    cues: Tensor | None = None

    @classmethod
    def judged(cls, given: Given) -> Self:
        odds, damage = torch.cat([given(*tap).detach() for tap in JUDGED], 1).unflatten(1, (2, -1)).mean(2).chunk(2, 1)
        blended = ((given("shutter", "shutter") - LONGEST_OF_CAMERAS) * 4).clamp(0, 1)
        light = torch.sigmoid(ODDS * odds + FILMED + (BLENDED - FILMED) * blended)
        return cls(light, torch.cat([6 * light - 3, 2 * STOPS * damage], 1))
