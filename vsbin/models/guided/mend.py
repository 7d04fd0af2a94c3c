"""Level 3's second pass, which looks at the frame that the first would make, and mends it."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.flow import rematch
from vsbin.models.guided.blend import Blend
from vsbin.models.guided.both import Both
from vsbin.models.guided.exposure import weigh
from vsbin.models.guided.layers import TAPER, Layers, presence
from vsbin.models.sampling import broadly, fine_detail, gaussian, gradient, halve, resize, resize_flow, size_of
from vsbin.models.steps import Given
from vsbin.models.unet import UNet, compress
from vsbin.stream.plan import SETTING, SMALL, taps

# A pixel that changes by this much over four frames counts as half still.
RESTLESSNESS = 0.02
# How far a mended pixel may lie beyond all the pictures that it was mixed from.
OVERSHOOT = 0.015


class Mender(nn.Module):
    CUES = 6

    def __init__(self, widths: Sequence[int], carried: int, has_layers: bool) -> None:
        super().__init__()
        self.has_layers, self.candidates = has_layers, 3 + has_layers * Layers.CANDIDATES
        self.around = range(1 - len(TAPER), 1 + len(TAPER)) if has_layers else range(-1, 3)
        self.reads = taps("residue", "luma", 0, 1) + taps(SMALL, "luma", *self.around)
        self.reads += has_layers * (Layers.READS + taps("veiled", "sureness") + taps("unveiled", "luma"))
        self.net = UNet(self.candidates + self.CUES, self.candidates + 14, widths, carried)

    def forward(self, given: Given, lumas: Both, blend: Blend, leaning: Tensor, features: Tensor) -> Blend:
        """`leaning` is the logit of the blend's share, and `features` are the first pass's."""
        time, size, small = given(SETTING, "time"), size_of(lumas.early), size_of(given("motion", "motion"))
        ways = Both(resize_flow(blend.to_first, small), resize_flow(blend.to_second, small))
        full = [resize_flow(way.detach(), size) for way in ways]
        leaning, kept = resize(torch.cat([leaning, blend.weights[:, 1:]], 1), small).split([1, 3], 1)
        residues = Both(given("residue", "luma"), given("residue", "luma", 1))
        sources = {offset: given(SMALL, "luma", offset) for offset in self.around}
        change = reduce(torch.maximum, ((sources[offset + 1] - sources[offset]).abs() for offset in (-1, 0, 1)))
        still = _stillness(change, residues)
        warped, covered = lumas.moved(full), Both(still, still).moved(full)
        picture = warped.mixed(resize(torch.sigmoid(leaning.detach()), size))

        # What the network is free to invent fades out where the two frames are the same.
        difference = gaussian(halve(lumas.gap.abs()), 1.4)
        freedom = difference / (difference + 0.01)
        layers = Layers(given, lumas, residues, list(sources.values())) if self.has_layers else None
        others = [Both(sources[0], sources[1]).mixed(time), gaussian(picture, 1.4)]
        corrections = [warped.gap, *(other - picture for other in others)]
        candidates = torch.cat(corrections + (layers.candidates(picture) if layers else []), 1)
        cues = [compress(candidates), compress(torch.cat([*gradient(picture), fine_detail(picture)], 1))]
        answer, _ = self.net([*cues, still, *covered], features)
        weights, paint, back, ahead, rest = answer.split([self.candidates, 4, 3, 3, 4], 1)
        lean, keep, avoid, tint = rest.chunk(4, 1)

        weights = torch.cat([weights[:, :2], weights[:, 2:3] * freedom, weights[:, 3:]], 1)
        left = rematch(*warped)
        to_first, to_second = (
            way + left * step[:, :1] + step[:, 1:] * freedom for way, step in zip(ways, (back, ahead), strict=True)
        )
        tint = (
            (tint * 2).clamp(-0.25, 1) * layers.tint(Both(*(way.detach() for way in ways)), torch.sigmoid(leaning))
            if layers
            else None
        )

        leaning, keep, avoid, *kept = resize(torch.cat([leaning + 3 * lean, keep, avoid, kept], 1), size).chunk(6, 1)
        keep = torch.sigmoid(8 * keep + 1) * still
        # A frame whose warp lands on something still cannot see the picture behind it.
        share = torch.sigmoid(leaning - covered.gap * (1 + 8 * avoid))
        mixed = warped.mixed(share)
        pictures = [*warped, *others, *(layers.pictures if layers else ())]
        low, high = (reduce(extreme, pictures).detach() for extreme in (torch.minimum, torch.maximum))
        mended = (mixed + weigh(candidates, weights * 2)).clamp(low - OVERSHOOT, high + OVERSHOOT)
        if layers:
            mended = torch.lerp(mended, given("unveiled", "luma"), resize(given("veiled", "sureness"), size))
        touch = mended - mixed + F.pixel_shuffle(paint * freedom * 0.1, 2)
        # A pixel that does not change at all, as in a letterbox, stays as it is unless something bold crosses it.
        is_frozen = (1 - 500 * change).relu() * (2 - (mended - lumas.early).abs() / OVERSHOOT).clamp(0, 1)
        keep = torch.maximum(keep, is_frozen.detach())
        keep_first, keep_second, soften = (weight * (1 - keep) for weight in kept)
        weights = torch.cat([share, keep_first + keep * (1 - time), keep_second + keep * time, soften], 1)
        return Blend(to_first, to_second, weights, touch * (1 - keep), blend.tint if tint is None else tint)


def _stillness(change: Tensor, residues: Both) -> Tensor:
    """1 on subtitles, scores and solid logos. They are too thin for the flow, so each pixel is judged by itself.

    A background is still as well, while something crosses it between two frames. But it leaves no residue.
    """
    left = residues.early.abs() + residues.late.abs()
    # Where one stroke is carried onto another, only those nearby leave any.
    return presence(left + 2 * broadly(left)) / (1 + change * change / RESTLESSNESS**2)
