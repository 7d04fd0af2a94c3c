"""What a frame's two neighbours know of it.

Blur differs from frame to frame, so a neighbour holds detail that the frame has lost. One sharp picture must explain
all three: whatever is left of an aligned neighbour, once the estimate is blurred along that neighbour's own path, is a
candidate correction. Batches hold all the earlier neighbours, then all the later ones.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.flow import rematch
from vsbin.models.guided.estimate import Estimate
from vsbin.models.guided.exposure import Blur
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import length, resize, resize_flow, sample_along, size_of, warp

WITNESS_CANDIDATES = 4
SPREAD_TAPS = (-0.375, -0.125, 0.125, 0.375)


def side_by_side(pairs: Tensor) -> Tensor:
    """From a batch of neighbours to channels."""
    return torch.cat(pairs.chunk(2), 1)


class Witnesses(NamedTuple):
    """All of it is aligned with the frame."""

    flows: Tensor
    blurry: Tensor
    blur: Blur
    # 0 where nothing moves, and where the shot has no such neighbour.
    standing: Tensor

    @classmethod
    def heard(cls, seen: Surroundings, drafts: Estimate, draft: Estimate, kept: Tensor | float) -> Self:
        """`drafts` are the neighbours' own."""
        flows = torch.cat([seen.backward, seen.forward])
        aligned = warp(torch.cat([drafts.luma, drafts.path, drafts.bend], 1).detach(), flows)
        luma, path, bend = aligned.split([1, 2, 2], 1)
        # Drafts match better than frames that were blurred in different ways.
        flows = flows + resize(rematch(torch.cat([draft.luma] * 2), luma), size_of(flows)) * 2
        present = torch.cat([seen.before.apart * kept, seen.after.apart * kept])
        standing = present * ((length(flows) - 0.05) * 4).clamp(0, 1)
        blurry = warp(torch.cat([seen.previous, seen.following]), flows, "bicubic")
        return cls(flows, blurry, Blur(path, bend), standing)

    def enlarged(self, previous: Tensor, following: Tensor) -> "Witnesses":
        size = size_of(previous)
        flows = resize_flow(self.flows, size)
        blurry = warp(torch.cat([previous, following]), flows, "bicubic")
        return Witnesses(flows, blurry, self.blur.resized(size), resize(self.standing, size))

    def of_colour(self, previous: Tensor, following: Tensor) -> "Witnesses":
        """For chroma of this size, as a batch: all of the first plane, then all of the second. It teaches no blur."""
        flows, path, bend, standing = (
            torch.cat([neighbour.detach() for neighbour in field.chunk(2) for _plane in range(2)])
            for field in (self.flows, *self.blur, self.standing)
        )
        return Witnesses(flows, warp(torch.cat([previous, following]), flows, "bicubic"), Blur(path, bend), standing)

    def candidates(self, sharp: Tensor, light: Tensor | float) -> Tensor:
        """Each neighbour's residual, and the same spread back along its path."""
        reblurred, glow = self.blur.with_glow(torch.cat([sharp.detach()] * 2))
        residual = (self.blurry - reblurred - torch.cat([each * light for each in glow.chunk(2)])) * self.standing
        spread = sample_along(residual, self.blur.path, SPREAD_TAPS).mean(1, keepdim=True)
        return side_by_side(torch.cat([residual, spread * 2], 1))

    def bearings(self, path: Tensor) -> list[Tensor]:
        """Ways to correct the frame's own path. The neighbours' paths reach two frames away, and so show a jerk."""
        earlier, later = ((self.blur.path - torch.cat([path.detach()] * 2)) * self.standing).chunk(2)
        return [(earlier + later) / 2, (later - earlier) / 2]
