"""Estimates the shutter from how pictures look along their own motion.

Blur smooths a picture along its motion but not across it, and leaves each edge an echo one blur length
away. Both are measured in eighths of the motion, so the evidence is alike at any resolution and speed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.convlstm import ConvLSTM
from vsbin.models.guided.motion import frame_flows
from vsbin.models.sampling import broadly, gaussian, halve, length, sample_along, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# The frames whose evidence the ConvLSTM has seen when it votes.
HISTORY = range(-3, 1)
CELL = 16
PROFILE = tuple(eighths / 8 for eighths in range(-11, 12))
CROSS_PROFILE = tuple(eighths / 8 for eighths in range(-4, 5))
LAGS = range(1, 16)
EVIDENCE_CHANNELS = 2 * len(LAGS) + 19
# Class n is a shutter of n/8 frame. Class 0 is sharp.
CLASSES = 13
# Anything shorter looks like a sharp picture whose texture happens to run along the motion.
SHORTEST_TRUSTED = 3


@step(reads=taps(SMALL, "luma") + taps("flow", "flows apart", -1, 0), gives=("evidence",), name="evidence")
def evidence_step(given: Given) -> Outputs:
    """Statistics of one frame, for each cell of 16×16 pixels. It has no weights.

    How well the frames match is left out on purpose: it is perfect in a digital pan, blurred or not.
    """
    luma, flows_before, flows_after = given(SMALL, "luma"), given("flow", "flows", -1), given("flow", "flows")
    before_apart, after_apart = given("flow", "apart", -1), given("flow", "apart")
    height, width = size_of(luma)
    cells = (height // CELL, width // CELL)

    def pooled(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, size_of(values)[0] // cells[0])

    def level(values: Tensor) -> Tensor:
        return torch.log(pooled(values * values) + 2e-7) / 3 + 3

    backward, forward = flows_before[:, 2:], flows_after[:, :2]
    incoming, outgoing = frame_flows(-backward, forward, before_apart, after_apart)
    velocity = (incoming + outgoing) / 2
    speed = length(velocity)

    sparse = halve(velocity) / 2
    smooth = gaussian(luma, 0.6)
    along = sample_along(smooth, sparse, PROFILE, "bicubic")
    across = sample_along(smooth, torch.cat([-sparse[:, 1:], sparse[:, :1]], 1), CROSS_PROFILE, "bicubic")
    echoes = [pooled(_autocorrelation(values)) for values in (_curvature(along, 1), along[:, 1:] - along[:, :-1])]
    centred = along[:, 7:16]
    coarse = [_curvature(line, gap)[:, 4 - gap : 5 - gap] for line in (centred, across) for gap in (1, 2, 4)]

    small = halve(luma)
    round_trip = length(forward + warp(flows_after[:, 2:], forward)) + length(
        backward + warp(flows_before[:, :2], backward)
    )
    doubts = torch.cat([round_trip, length(outgoing - incoming), length(velocity - broadly(velocity))], 1)
    evidence = [
        *(echo * 3 for echo in echoes),
        level(torch.cat(coarse, 1)),
        level(_fine_derivatives(luma, velocity / speed)),
        pooled(torch.log(speed.clamp(max=16) + 0.1)),
        pooled((doubts / (speed + 0.2)).clamp(max=2)),
        pooled(1 / (1 + speed)),
        level(small - broadly(small)),
        (before_apart * after_apart).expand(-1, 1, *cells),
    ]
    return {"evidence": torch.cat(evidence, 1) * torch.maximum(before_apart, after_apart)}


def _curvature(profile: Tensor, gap: int) -> Tensor:
    return profile[:, 2 * gap :] + profile[:, : -2 * gap] - 2 * profile[:, gap:-gap]


def _autocorrelation(profile: Tensor) -> Tensor:
    scaled = profile / torch.sqrt((profile * profile).mean(1, keepdim=True) + 1e-6)
    return torch.cat([(scaled[:, lag:] * scaled[:, :-lag]).mean(1, keepdim=True) for lag in LAGS], 1)


def _fine_derivatives(luma: Tensor, direction: Tensor) -> Tensor:
    """First and second derivatives, along the motion and across it, at every second pixel."""
    x, y = direction[:, :1], direction[:, 1:]
    keep, slope, curve, soften = (
        [0, 0, 1, 0, 0],
        [0, -0.5, 0, 0.5, 0],
        [0.25, 0, -0.5, 0, 0.25],
        [0, 0.1, 0.8, 0.1, 0],
    )
    factors = (
        (keep, slope),
        (slope, keep),
        (keep, curve),
        (slope, slope),
        (curve, keep),
        (keep, keep),
        (soften, soften),
    )
    kernels = luma.new_tensor([[[[a * b for b in across] for a in down]] for down, across in factors])
    filtered = F.conv2d(F.pad(luma, (2,) * 4, mode="replicate"), kernels, stride=2)
    dx, dy, dxx, dxy, dyy, centre, soft = filtered.chunk(len(factors), 1)
    mixed = 2 * x * y * dxy
    return torch.cat(
        [
            x * dx + y * dy,
            x * dy - y * dx,
            x * x * dxx + y * y * dyy + mixed,
            y * y * dxx + x * x * dyy - mixed,
            x * y * (dyy - dxx) + (x * x - y * y) * dxy,
            centre - soft,
        ],
        1,
    )


class ShutterEstimator(nn.Module):
    """A ConvLSTM adds up each cell's evidence over frames, and then the cells vote."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(EVIDENCE_CHANNELS, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width, 1), nn.ReLU()
        )
        self.memory = ConvLSTM(width, width)
        self.voter = nn.Sequential(nn.Conv2d(width, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width + 1, 1))
        self.judge = nn.Sequential(nn.Conv2d(width + 1, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, CLASSES, 1))

    def declare(self) -> list[Declared]:
        @step(reads=taps("evidence", "evidence", *HISTORY), gives=("shutter",))
        def estimate(given: Given) -> Outputs:
            return {"shutter": self([given("evidence", "evidence", offset) for offset in HISTORY])}

        return [evidence_step, estimate]

    def votes(self, history: Sequence[Tensor]) -> Tensor:
        """Each cell's weight, then its weighted opinion. `history` is evidence, oldest first."""
        state = self.memory(self.encoder(history[0]), None)
        for evidence in history[1:]:
            state = self.memory(self.encoder(evidence), state)
        vote = self.voter(state.hidden)
        weight = torch.sigmoid(3 * vote[:, :1] - 3)
        return torch.cat([weight, weight * vote[:, 1:]], 1)

    def verdict(self, total: Tensor) -> Tensor:
        """The logits of the classes, from summed votes."""
        weight = total[:, :1]
        # Cells of one picture share their mistakes, so the count of them saturates.
        return self.judge(torch.cat([weight / (weight + 3), total[:, 1:] / (weight + 0.3)], 1))

    def forward(self, history: Sequence[Tensor]) -> Tensor:
        """The shutter in frames, as (batch, 1, 1, 1)."""
        return decide(torch.softmax(self.verdict(self.votes(history).sum((2, 3), keepdim=True)), 1))


def decide(belief: Tensor) -> Tensor:
    """Deblurring a sharp picture costs far more than sparing a blurred one, so doubt closes the shutter."""
    lengths = belief.new_tensor([index / 8 for index in range(CLASSES)]).view(1, -1, 1, 1)
    expected = (belief * lengths).sum(1, keepdim=True) / (1 - belief[:, :1] + 1e-6)
    # With no evidence this is about 0.75.
    blurred = belief[:, SHORTEST_TRUSTED:].sum(1, keepdim=True)
    return expected * ((blurred - 0.8) / 0.12).clamp(0, 1)
