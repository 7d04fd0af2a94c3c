"""Learned matching, after RAFT (Teed and Deng, 2020). It finds large motion, and motion that only colour shows.

Takes   luma and chroma (3, H/2, W/2) of both frames, as a batch: all the first frames, then all the second
Gives   flow (2, H/8, W/8) from each frame to the other

Both frames are encoded as features at 1/8, 1/16 and 1/32 of the working size. On the coarsest level every cell is
correlated with every other. Then on each level, from the coarsest on, one update looks at the correlations about the
flow so far, and corrects it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.flow.lucas_kanade import swapped
from vsbin.models.flow.search import shift_table
from vsbin.models.interface import HalfSafe
from vsbin.models.operators.constants import constant
from vsbin.models.operators.sampling import (
    combined,
    cross,
    gaussian,
    mix,
    planar,
    resize_flow,
    shifted,
    size_of,
    square,
    warp,
)
from vsbin.models.operators.unet import Projection, Residual, compress, training_precision

FEATURES = 16
# Features have unit length, and their products are multiplied by this before a softmax.
SHARPNESS = 20
# Of the prior on the coarsest flow, in cells. A match a quarter of a 960-pixel frame away loses 1 of those 20.
PRIOR_WIDTH = 5
# How far each update looks, in cells, from the coarsest level on.
REACHES = (2, 3, 2)
# The cells whose flow an update may take over.
NEIGHBOURS = (*cross(1), *cross(3))


class Match(NamedTuple):
    """One search or update. `logits` hold each cell's belief in each of the places that it compared."""

    start: Tensor | None  # the flow that those places lie about; None where they are all the cells
    logits: Tensor
    flow: Tensor


class Matcher(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = (2 * width, 3 * width // 2, width)
        self.encoder = Encoder(widths[::-1])
        self.updates = nn.ModuleList(map(Update, widths, (0, *widths), REACHES))

    def forward(self, pictures: Tensor) -> Tensor:
        *_, finest = self.matches(pictures)
        return finest.flow

    def matches(self, pictures: Tensor) -> Iterator[Match]:
        levels, hidden = self.encoder(pictures)[::-1], None
        yield (match := _all_pairs(levels[0][0]))
        for update, (features, context) in zip(self.updates, levels, strict=True):
            match, hidden = update(features, context, resize_flow(match.flow.detach(), size_of(features)), hidden)
            yield match


class Encoder(HalfSafe):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, widths[0] // 2, 4, stride=2, padding=1)
        self.downs = nn.ModuleList(
            nn.Conv2d(finer, width, 3, stride=2, padding=1)
            for finer, width in zip((widths[0] // 2, *widths), widths, strict=False)
        )
        self.blocks = nn.ModuleList(map(Residual, widths))
        self.features = nn.ModuleList(Projection(width, FEATURES) for width in widths)

    def forward(self, pictures: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each level from the finest on: features of unit length to match, and the context behind them."""
        # Detail counts for more than brightness, which light changes.
        cues = compress(pictures - 0.85 * gaussian(pictures, 3), 20)
        contexts = []
        with training_precision(cues):
            context = self.stem(cues.to(self.stem.weight.dtype))
            for down, block in zip(self.downs, self.blocks, strict=True):
                contexts.append(context := block(down(F.relu(context))))
        features = [project(context) for project, context in zip(self.features, contexts, strict=True)]
        unit = [each * torch.rsqrt(each.square().sum(1, keepdim=True) + 1e-6) for each in features]
        return list(zip(unit, contexts, strict=True))


@constant
def cell_centres(height: int, width: int) -> Tensor:
    """Each cell's x and y from the centre, as (2, height, width)."""
    axes = [torch.arange(side) - (side - 1) / 2 for side in (width, height)]
    return torch.stack(torch.meshgrid(axes, indexing="xy"))


def _all_pairs(features: Tensor) -> Match:
    """Each cell's flow is to the mean of all the other frame's cells, weighted by how well they match."""
    size, cells = size_of(features), cell_centres(features, *size_of(features))
    # The prior is Gaussian. Its square is multiplied out, so that one product gives it with the correlations.
    places = (cells / PRIOR_WIDTH).expand(int(features.shape[0]), -1, -1, -1)
    rows, columns = (torch.cat([each, places], 1).flatten(2) for each in (features * SHARPNESS, swapped(features)))
    logits = rows.transpose(1, 2) @ columns - (cells / PRIOR_WIDTH).square().sum(0).flatten() / 2
    found = torch.softmax(logits, 2) @ cells.flatten(1).T
    return Match(None, logits, planar(found.transpose(1, 2).reshape(-1, 2, *size) - cells))


class Update(HalfSafe):
    """Chooses among the flow so far, the best match nearby, the reverse flow, rest and the neighbours'; adds a step."""

    CANDIDATES = 4 + len(NEIGHBOURS)

    def __init__(self, width: int, coarser: int, reach: int) -> None:
        super().__init__()
        self.shifts = tuple(square(reach))
        self.stem = nn.Conv2d(len(self.shifts) + 9, width, 1)
        self.context = nn.Conv2d(width, width, 1)
        self.carry = nn.Conv2d(coarser, width, 1) if coarser else None
        self.blocks = nn.Sequential(Residual(width), Residual(width))
        self.answer = Projection(width, self.CANDIDATES + 2)

    def forward(self, features: Tensor, context: Tensor, flow: Tensor, hidden: Tensor | None) -> tuple[Match, Tensor]:
        others = swapped(features)
        nearby = shifted(warp(others, flow), self.shifts).unflatten(1, (-1, FEATURES))
        correlations = (nearby * features.unsqueeze(1)).sum(2)
        logits = correlations * SHARPNESS
        offset = combined(torch.softmax(logits, 1), shift_table(flow, self.shifts))
        # Where the flow back does not return, one of the two is wrong or the cell is hidden.
        back = -warp(swapped(flow), flow)
        at_rest = (features * others).sum(1, keepdim=True)
        motions = compress(torch.cat([back - flow, flow - gaussian(flow, 2), flow / 4], 1), 1)
        cues = torch.cat([torch.cat([correlations, at_rest], 1) * 4 - 2, offset, motions], 1)

        with training_precision(cues):
            state = self.stem(cues.to(self.stem.weight.dtype)) + self.context(context)
            if self.carry and hidden is not None:
                state = state + F.interpolate(self.carry(hidden), size_of(state))
            state = self.blocks(state)
        choice, step = self.answer(state).split([self.CANDIDATES, 2], 1)
        matched = flow + offset
        candidates = torch.cat([flow, matched, back, torch.zeros_like(flow), shifted(matched, NEIGHBOURS)], 1)
        return Match(flow, logits, mix(candidates, torch.softmax(choice, 1)) + step * 0.25), state
