"""Subtitles, scores and logos: still, thin and at times see-through, over a picture that moves.

They are too thin to survive in half-size flow, so rest is offered for each pixel by itself.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from vsbin.models.guided.blend import Blend
from vsbin.models.guided.motion import Pair
from vsbin.models.sampling import resize, resize_flow, size_of, warp
from vsbin.models.unet import compress

# A pixel that changes by this much over four frames counts as half still.
RESTLESSNESS = 0.02
# And one that its flow misses by this much counts as half unexplained.
MISFIT = 0.03


class Overlay:
    CUES, OUTPUTS = 8, 7

    def __init__(self, sources: Sequence[Tensor], first: Tensor, second: Tensor, pair: Pair, time: Tensor) -> None:
        """`sources` are the four frames around, at the working size. The rest are as level 3 sees them."""
        self._time = time
        first, second, size = first.detach(), second.detach(), size_of(first)
        forward, backward, motion = (resize_flow(way, size) for way in (*pair.flows.chunk(2, 1), pair.motion.detach()))
        ahead, behind = first - warp(second, forward), second - warp(first, backward)
        # What the flow fails to explain in both frames alike is the overlay's own.
        own = torch.minimum(ahead, behind).relu() - torch.minimum(-ahead, -behind).relu()
        # A background is still as well, while something crosses it between two frames. But its flow explains it.
        misfit = resize(ahead * ahead + behind * behind, size_of(sources[0]))
        change = torch.cat([(later - earlier).abs() for earlier, later in pairwise(sources)], 1).amax(1, keepdim=True)
        self._still = misfit / (misfit + MISFIT**2) / (1 + change * change / RESTLESSNESS**2)
        still = resize(self._still, size)
        both = torch.cat([still, own], 1)
        early, late = warp(both, -motion * time), warp(both, motion * (1 - time))
        self._touches = torch.cat([own, early[:, 1:], late[:, 1:], ahead, behind], 1)
        self.cues = [still, early[:, :1], late[:, :1], compress(self._touches)]

    def spared(self, blend: Blend, leaning: Tensor, answer: Tensor) -> Blend:
        """`leaning` is the logit of the blend's share."""
        size = size_of(self._still)
        keep, avoid, leaning, *rest = resize(torch.cat([answer[:, :2], leaning, blend.weights[:, 1:]], 1), size).chunk(
            6, 1
        )
        keep = torch.sigmoid(6 * keep - 1) * self._still
        # A frame whose warp lands on the overlay cannot see the picture behind it.
        early, late = (warp(self._still, resize_flow(way.detach(), size)) for way in (blend.to_first, blend.to_second))
        share = torch.sigmoid(leaning + (early - late) * (1 + 8 * avoid))
        keep_first, keep_second, soften = (weight * (1 - keep) for weight in rest)
        weights = [share, keep_first + keep * (1 - self._time), keep_second + keep * self._time, soften]
        touch = (self._touches * resize(answer[:, 2:], size_of(self._touches))).sum(1, keepdim=True)
        return blend._replace(weights=torch.cat(weights, 1), touch=touch)
