"""The two neighbouring frames, aligned with the frame, and their data term.

Blur differs from frame to frame, so a neighbour holds detail that the frame has lost. One sharp picture must explain
all three: whatever is left of an aligned neighbour, once the estimate is blurred with that neighbour's own kernel, is a
candidate correction. Batches hold all the earlier neighbours, then all the later ones.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.flow.chain import side_by_side, twice
from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.guided.context import FrameContext, Frames
from vsbin.models.guided.level2.coarse_block import Estimate
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.gates import neighbour_gate
from vsbin.models.operators.sampling import resize, resize_flow, sample_along, size_of, warp

DATA_TERM_CANDIDATES = 4
SPREAD_TAPS = (-0.375, -0.125, 0.125, 0.375)


def roughly_blurred(plane: Tensor, path: Tensor) -> Tensor:
    """Along a straight path, with fewer taps than a kernel has."""
    return sample_along(plane, path, SPREAD_TAPS).mean(1, keepdim=True)


class Neighbours(NamedTuple):
    flows: Tensor  # from the frame to each
    blurry: Tensor
    kernel: Kernel
    valid: Tensor  # 0 where nothing moves, and where the shot has no such neighbour
    mode: str  # of their sampling

    @classmethod
    def aligned(cls, context: FrameContext, theirs: Estimate, own: Estimate, mode: str) -> Self:
        """At half size, given the first estimates."""
        flows = torch.cat([context.backward, context.forward])
        luma, path, bend = warp(torch.cat(theirs[:3], 1).detach(), flows).split([1, 2, 2], 1)
        # Estimates match better than frames that were blurred in different ways.
        flows = flows + resize_flow(residual_flow(twice(own.luma), luma), size_of(flows))
        valid = torch.cat([context.has_previous, context.has_following]) * neighbour_gate(flows)
        return cls(flows, warp(context.half.neighbours, flows, mode), Kernel(path, bend), valid, mode)

    def enlarged(self, luma: Frames) -> Self:
        size = size_of(luma.current)
        flows = resize_flow(self.flows, size)
        blurry = warp(luma.neighbours, flows, self.mode)
        return type(self)(flows, blurry, self.kernel.resized(size), resize(self.valid, size), self.mode)

    def of_chroma(self, chroma: Frames) -> Self:
        """For chroma of this size, as a batch: all of the first plane, then all of the second."""
        flows, path, bend, valid = (
            torch.cat([neighbour for neighbour in field.detach().chunk(2) for _plane in range(2)])
            for field in (self.flows, *self.kernel, self.valid)
        )
        return type(self)(flows, warp(chroma.neighbours, flows, self.mode), Kernel(path, bend), valid, self.mode)

    def data_term(self, sharp: Tensor, linear: Tensor | float) -> Tensor:
        """Each neighbour's residual, and the same spread back along its path."""
        reblurred, excess = self.kernel.blur_with_excess(twice(sharp.detach()))
        residual = (self.blurry - reblurred - (excess.unflatten(0, (2, -1)) * linear).flatten(0, 1)) * self.valid
        spread = roughly_blurred(residual, self.kernel.path)
        return side_by_side(torch.cat([residual, spread * 2], 1))

    def kernel_hints(self, path: Tensor) -> Kernel:
        """Corrections to the frame's own kernel. The neighbours' paths reach two frames away, and so show a jerk."""
        earlier, later = ((self.kernel.path - twice(path.detach())) * (self.valid / 2)).chunk(2)
        return Kernel(earlier + later, later - earlier)
