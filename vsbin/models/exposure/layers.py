"""Parts a moving picture in two layers, so that a blur can spread past an outline and leave a still caption sharp.

Two frames cannot tell which of two things is nearer. What moves against the prevailing motion is taken to be.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import gaussian, halve, length, resize, resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SETTING, Tap, taps
from vsbin.stream.source import COLOUR

# Another velocity must match this much better than the model's own to start to count, and to take its place.
LEAD = (0.02, 0.06)
# In pixels of the working size, between two sources. From what speed against the back layer a thing is in front.
APART = (1.5, 4)
# The prevailing motion is pooled in at most this many cells along the shorter side.
COARSEST = 8


class Layers(NamedTuple):
    """Velocities are in pixels from one source to the next, and go on smoothly where their layer is not."""

    mask: Tensor  # the front layer's share, at the working size
    lateness: Tensor  # the later source's share in what that hides, at half that size
    front: Tensor  # the front layer's velocity, at the same
    back: Tensor

    @classmethod
    def reads(cls) -> tuple[Tap, ...]:
        return taps("motion_layers", " ".join(cls._fields))

    def resized(self, size: tuple[int, int]) -> Self:
        mask, lateness, front, back = self
        return type(self)(resize(mask, size), resize(lateness, size), resize_flow(front, size), resize_flow(back, size))


LUMAS = taps(COLOUR.shown, "luma") + taps(COLOUR.sharp, "luma", 0, 1)


@step(reads=LUMAS + taps("shown_velocities", "velocities") + taps(SETTING, "time"), gives=Layers._fields)
def motion_layers(given: Given) -> Outputs:
    """A model's `velocities` are a bundle at half the working size, of which its own choice is the first."""
    velocities, time = given("shown_velocities", "velocities"), given(SETTING, "time")
    height, width = size_of(velocities)
    luma, early, late = (resize(given(*tap), (2 * height, 2 * width)) for tap in LUMAS)
    velocity = _chosen(luma, early, late, velocities, time)
    usual = _prevailing(halved := halve(velocity))
    mask = ramp(length(velocity - resize(usual, size_of(velocity))), *APART)
    speed, share = length(halved - resize(usual, size_of(halved))), halve(mask)
    # A flow is soft at an outline, so the front takes the velocity of what is fastest nearby.
    front = _spread(halved / 2, share * speed.square().square() * 1e-2)
    back = _spread(halved / 2, (1 - share).square().square())
    # What the front hides is taken from the source in which it is uncovered.
    slip = front - back
    covered_early, covered_late = warp(share, torch.cat([slip * time, slip * (time - 1)], 1)).chunk(2, 1)
    seen_early, seen_late = (1.01 - covered_early) * (1 - time), (1.01 - covered_late) * time
    return Layers(mask, seen_late / (seen_early + seen_late), front, back)._asdict()


def _chosen(luma: Tensor, early: Tensor, late: Tensor, velocities: Tensor, time: Tensor) -> Tensor:
    """For each pixel, the velocity that finds it in both sources. Thin things and still ones are missed by a flow."""
    bundle = resize(velocities * 2, size_of(luma))
    errors = torch.maximum((warp(early, bundle * -time) - luma).abs(), (warp(late, bundle * (1 - time)) - luma).abs())
    at_rest = torch.maximum((early - luma).abs(), (late - luma).abs())
    least, *errors_of_others, at_rest = gaussian(torch.cat([errors, at_rest], 1), 0.5).split(1, 1)
    velocity, *others = bundle.split(2, 1)
    for other, error in zip(others, errors_of_others, strict=True):
        # An outline matches nothing, since it is partly background. It goes with what it surrounds.
        share = (gaussian(ramp(least - 3 * error, *LEAD), 1.0) * 5).clamp(max=1)
        velocity, least = velocity.lerp(other, share), least.lerp(error, share)
    return velocity * (1 - ramp(least - 3 * at_rest, *LEAD))


def _prevailing(velocity: Tensor) -> Tensor:
    """A broad mean, in which what differs from the broad mean counts for little."""
    while min(size_of(velocity)) > 4 * COARSEST:
        velocity = halve(velocity)
    usual = velocity.mean((2, 3), keepdim=True)
    for is_local in (False, False, True, True):
        weight = 1 / (length(velocity - usual) + 0.5).square()
        weighted = torch.cat([velocity * weight, weight], 1)
        sums = gaussian(halve(halve(weighted)), 1.0) if is_local else weighted.mean((2, 3), keepdim=True)
        usual = resize(sums[:, :2] / sums[:, 2:], size_of(velocity)) if is_local else sums[:, :2] / sums[:, 2:]
    return usual


def _spread(velocity: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean of the nearest pixels that have any weight."""
    levels = [gaussian(torch.cat([velocity * weight, weight], 1), 1.0)]
    while min(size_of(levels[-1])) > 2:
        levels.append(gaussian(halve(levels[-1]), 1.0))
    sums = levels.pop()
    for level in reversed(levels):
        sums = level + resize(sums, size_of(level)) * 0.1
    return sums[:, :2] / (sums[:, 2:] + 1e-20)
