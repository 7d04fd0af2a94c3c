"""Pools many frames' votes into one shutter. A camera's shutter cannot jump within a shot, so neither may this."""

import math

import torch
from torch import Tensor

from vsbin.models.operators.constants import constant, per_channel
from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import combined

# The frames that vote. It reaches less far ahead, since their flows must be kept until they are played.
WINDOW = range(-36, 16)
# Each run of this many frames in it gives an estimate. The shutter is their mean, and so changes slowly.
RUN = 21
# A run has its full weight with this many frames in the shot, and this share of it where nothing moves.
FULL_RUN, STILL_WEIGHT = 12, 0.6
# The log odds of blur that are undecided; and how far from them a vote starts to count, and counts in full.
PRIOR, CONFIDENCE = 0.4, (0.4, 3)
# The cells' total weight at which a frame counts half in whether there is blur, and in its length.
HALF_FOR_BLUR, HALF_FOR_LENGTH = 1, 30
# Slow motion looks sharp at any shutter, so a vote for sharp counts for less.
SHARP_VOTE = 0.2
# Each frame also counts this much as undecided, so that a few votes cannot open a still shot.
UNDECIDED = 0.08
# The lead of blur over sharp, as a share of all votes, at which the shutter starts to open, and is open.
LEAD = (0.2, 0.55)
# However sure a frame is, it leaves each length this much belief.
LEAST_BELIEF = 1e-3
# The belief that the blur is at least so long, where that length starts to count, and where it counts in full.
# Its middle is above a half, since too long a shutter harms the picture and too short a one only spares it.
AT_LEAST = (0.3, 0.8)
# In degrees. An angle under the first is 0, and one under the second is lowered to meet it.
SHUT, SLIGHT = 8, 60


def vote(beliefs: Tensor, weight: Tensor) -> Tensor:
    """From one frame's belief in each class of blur, and its cells' total weight.

    The channels are 1, the vote for blur, the vote for sharp, and the frame's weight in the length. Then come the
    logarithms of its beliefs in each length, times that weight.
    """
    belief = beliefs.sum(1, keepdim=True)
    odds = torch.log((belief + 1e-4) / (1 + 1e-4 - belief)) - PRIOR
    blurred, sharp = (ramp(side, *CONFIDENCE) * weight / (weight + HALF_FOR_BLUR) for side in (odds, -odds))
    length_weight = belief * weight / (weight + HALF_FOR_LENGTH)
    lengths = torch.log(beliefs / (belief + 1e-6) + LEAST_BELIEF)
    return torch.cat([torch.ones_like(weight), blurred, sharp * SHARP_VOTE, length_weight, length_weight * lengths], 1)


def likely_shutter(lengths: Tensor, at_least: Tensor) -> Tensor:
    """In frames, from beliefs in each class that add up to 1. `at_least` is the estimator's."""
    return ramp(combined(lengths, at_least), *AT_LEAST).sum(1, keepdim=True) / 8


def pooled(votes: Tensor, at_least: Tensor) -> Tensor:
    """From the votes of all WINDOW, side by side, to the shutter as (1, 1, 1)."""
    present, blurred, sharp, length_weights, lengths = (votes @ _runs(votes)).tensor_split([1, 2, 3, 4], 1)
    # A geometric mean keeps only the lengths that all frames allow, so one that is far off cannot drag the rest.
    lengths = lengths / (length_weights + 1e-6)
    # Training draws its shutters evenly in angle. Those of cameras lie evenly in stops, so a short one is likelier.
    prior = per_channel(lengths, *(-math.log(max(eighths, 1)) for eighths in range(at_least.shape[1])))
    shutters = likely_shutter(torch.softmax(lengths + prior, 1), at_least)
    # Deblurring a sharp picture costs more than sparing a blurred one, so doubt lowers the shutter.
    total = blurred + sharp + UNDECIDED * present + 1e-4
    estimates = ramp((blurred - sharp) / total, *LEAD) * shutters
    weights = (present / FULL_RUN).clamp(max=1).square() * (1 - (1 - STILL_WEIGHT) * UNDECIDED * present / total)
    shutter = (estimates * weights).sum(3, keepdim=True) / (weights.sum(3, keepdim=True) + 1e-4)
    return torch.minimum(shutter, (shutter - SHUT / 360).relu() * (SLIGHT / (SLIGHT - SHUT)))


@constant
def _runs() -> list[list[bool]]:
    """For each frame, which runs it is in."""
    starts = range(len(WINDOW) - RUN + 1)
    return [[0 <= place - start < RUN for start in starts] for place in range(len(WINDOW))]
