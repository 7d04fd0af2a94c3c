"""Level 3's second U-Net, which looks at the frame that the first would make, and corrects it."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.layer_candidates import Layers, opacity
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.gates import luma_residual, residual_gate
from vsbin.models.operators.sampling import broadly, fine_detail, gaussian, gradient, halve, resize, size_of, weigh
from vsbin.models.operators.unet import UNet, compress
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, SMALL, taps

# A pixel that changes by this much over four frames counts as half still.
HALF_STILL = 0.02
# How far a corrected pixel may lie beyond all the pictures that it was mixed from.
OVERSHOOT = 0.015


class Refinement(nn.Module):
    READS = Layers.READS + taps("overlay_confidence", "confidence") + taps("overlay_picture", "luma")
    CANDIDATES, CUES = 3 + Layers.CANDIDATES, 6
    # The candidates' weights, the luma residual, two corrections to each flow, the masks, and the chroma's weight.
    OUTPUTS = (2, 1, Layers.CANDIDATES, 4, 1, 2, 1, 2, 1, 2, 1)

    def __init__(self, widths: Sequence[int], carried: int) -> None:
        super().__init__()
        self.net = UNet(self.CANDIDATES + self.CUES, sum(self.OUTPUTS), widths, carried)

    def forward(self, given: Given, lumas: Pair, flows: Pair, masks: Tensor, features: Tensor) -> Blend:
        """The flows, masks and features are the first U-Net's. Its first mask is still a logit."""
        time, size, half = given(SETTING, "time"), size_of(lumas.early), size_of(given("second_layer", "flows"))
        flows = flows.resized_flows(half)
        logit, others = resize(masks, half).split([1, 3], 1)
        sources = [given(SMALL, "luma", offset) for offset in (-1, 0, 1, 2)]
        change = (torch.cat(sources[1:], 1) - torch.cat(sources[:-1], 1)).abs().amax(1, keepdim=True)
        still = _stillness(change, Pair.read(given, "motion_residual", "luma"))
        full = flows.detached().resized_flows(size)
        warped, covered = lumas.warped(full), Pair(still, still).warped(full)
        picture = warped.mixed(resize(torch.sigmoid(logit.detach()), size))

        layers = Layers(given, lumas)
        rivals = [sources[1].lerp(sources[2], time), gaussian(picture, 1.4)]
        candidates = torch.cat([warped.gap, torch.cat(rivals, 1) - picture, *layers.candidates(picture)], 1)
        cues = compress(torch.cat([candidates, gradient(picture), fine_detail(picture)], 1))
        answer = self.net([cues, still, *covered], features)[0].split(self.OUTPUTS, 1)
        of_frames, of_blur, of_layers, residual, rematch_first, step_first, rematch_second, step_second = answer[:8]
        lean, stillness, of_chroma = answer[8:]

        # What the network is free to invent fades out where the two frames are the same.
        gate, left = residual_gate(gaussian(halve(lumas.gap.abs()), 1.4), 0.01), residual_flow(*warped)
        to_first = flows.early.addcmul(left, rematch_first).addcmul(step_first, gate)
        to_second = flows.late.addcmul(left, rematch_second).addcmul(step_second, gate)
        chroma = (of_chroma * 2).clamp(-0.25, 1) * layers.chroma_candidate(flows.detached(), torch.sigmoid(logit))

        enlarged = resize(torch.cat([logit + 3 * lean, stillness, others], 1), size)
        logit, keep, avoid, others = enlarged.split([1, 1, 1, 3], 1)
        # A frame whose warp lands on something still cannot see the picture behind it.
        mask = torch.sigmoid(logit - covered.gap * (1 + 8 * avoid))
        mixed, pictures = warped.mixed(mask), [*warped, *rivals, *layers.pictures]
        low, high = (reduce(extreme, pictures).detach() for extreme in (torch.minimum, torch.maximum))
        weights = torch.cat([of_frames, of_blur * gate, of_layers], 1)
        corrected = (mixed + weigh(candidates, weights * 2)).clamp(low - OVERSHOOT, high + OVERSHOOT)
        confidence = resize(given("overlay_confidence", "confidence"), size)
        corrected = corrected.lerp(given("overlay_picture", "luma"), confidence)

        # A pixel that does not change at all, as in a letterbox, stays as it is unless something bold crosses it.
        is_frozen = (1 - 500 * change).relu() * (2 - (corrected.detach() - lumas.early).abs() / OVERSHOOT).clamp(0, 1)
        keep = torch.maximum(torch.sigmoid(8 * keep + 1) * still, is_frozen)
        unwarped = torch.cat([1 - time, time, torch.zeros_like(time)], 1)
        luma = (corrected - mixed + luma_residual(residual * gate)) * (1 - keep)
        return Blend(to_first, to_second, torch.cat([mask, others.lerp(unwarped, keep)], 1), luma, chroma)


def _stillness(change: Tensor, residuals: Pair) -> Tensor:
    """1 on subtitles, scores and opaque logos. They are too thin for the flow, so each pixel is judged by itself.

    A background is still as well, while something crosses it between two frames. But it leaves no motion residual.
    """
    left = residuals.early.abs() + residuals.late.abs()
    # Where one stroke is carried onto another, only those nearby leave any.
    return opacity(left + 2 * broadly(left)) / (1 + change.square() / HALF_STILL**2)
