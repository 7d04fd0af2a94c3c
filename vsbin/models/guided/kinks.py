"""Evidence of a blur of light, which favours what is bright.

A blurred edge is a ramp with a kink at each end. In a mean of coded values the two are equal. In a mean of light, the
one at the dark end is the sharper.
"""

import torch
from torch import Tensor, nn

from vsbin.models.flow import overexposure
from vsbin.models.sampling import gaussian, length, resize_flow, sample_along, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# In frames of motion.
SPANS = (0.125, 0.25)


@step(reads=taps(SMALL, "luma") + taps("flow", "flows apart", -1, 0), gives=("kinks",))
def kinks(given: Given) -> Outputs:
    """At each span, the frame's total of their energy: plain, signed, and by the contrast that would skew them."""
    luma = given(SMALL, "luma")
    smooth = gaussian(luma / overexposure(luma, luma), 0.6)
    velocity = (given("flow", "flows")[:, :2] - given("flow", "flows", -1)[:, 2:]) / 2
    velocity = resize_flow(velocity * given("flow", "apart", -1) * given("flow", "apart"), size_of(luma))
    energies = []
    for span in SPANS:
        behind, ahead = sample_along(smooth, velocity, (-span, span), "bicubic").chunk(2, 1)
        kink = (behind + ahead - 2 * smooth) * (length(velocity) * (2 * span) - 1).clamp(0, 1)
        contrast = (ahead - behind).abs() / (ahead.abs() + behind.abs() + 0.1)
        energies += [kink * kink, kink * kink.abs(), kink * kink * contrast]
    return {"kinks": torch.cat(energies, 1).sum((2, 3), keepdim=True)}


class KinkReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(4 * len(SPANS) + 1, 32, 1), nn.ReLU(), nn.Conv2d(32, 1, 1))

    def forward(self, totals: Tensor, shutter: Tensor) -> Tensor:
        """What the kinks of any number of pictures, added up, add to the log odds of light."""
        cues = []
        for each in totals.chunk(len(SPANS), 1):
            energy = each[:, :1]
            cues += [each[:, 1:] * 8 / (energy + 0.5), energy / (energy + 2), energy / (energy + 40)]
        return self.net(torch.cat([*cues, shutter * 2 - 1], 1))
