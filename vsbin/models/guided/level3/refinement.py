"""Level 3's second U-Net, which looks at the frame that the first would make, and corrects it."""

from functools import reduce

import torch
from torch import Tensor, nn

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.guided.config import Config
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.layer_candidates import LayerCandidates
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.gates import luma_residual
from vsbin.models.operators.sampling import fine_detail, gaussian, gradient, resize, size_of, weigh
from vsbin.models.operators.unet import UNet, compress
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, SMALL, taps

# How far a corrected pixel may lie beyond all the pictures that it was mixed from.
OVERSHOOT = 0.015


class Refinement(nn.Module):
    READS = (
        LayerCandidates.READS
        + taps(SMALL, "luma", 0, 1)
        + taps("stillness", "frozen gate")
        + taps("overlay_confidence", "confidence")
        + taps("overlay_picture", "luma")
    )
    CANDIDATES, CUES = 3 + LayerCandidates.CANDIDATES, 9
    # The candidates' weights, the luma residual, two corrections to each flow and the masks. Then the weights of the
    # chroma's candidate, and of a caption that changes.
    OUTPUTS = (2, 1, LayerCandidates.CANDIDATES, 4, 1, 2, 1, 2, 1, 2, 2)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.sampling = "bicubic" if config.bicubic_neighbours else "bilinear"
        self.net = UNet(self.CANDIDATES + self.CUES, sum(self.OUTPUTS), config.refinement_widths, config.mask_widths[0])

    def forward(self, given: Given, lumas: Pair, flows: Pair, masks: Tensor, features: Tensor) -> Blend:
        """The flows, masks and features are the first U-Net's. Its first mask is still a logit."""
        time, size, half = given(SETTING, "time"), size_of(lumas.early), size_of(given("second_layer", "flows"))
        flows = flows.resized_flows(half)
        logit, others = resize(masks, half).split([1, 3], 1)
        still, still_sides = given("stillness", "still").split([1, 2], 1)
        full = flows.detached().resized_flows(size)
        warped, covered = lumas.warped(full), Pair(still, still).warped(full)
        picture = warped.mixed(resize(torch.sigmoid(logit.detach()), size))

        layers = LayerCandidates(given, lumas, self.sampling)
        rivals = [Pair.read(given, SMALL, "luma").mixed(time), gaussian(picture, 1.4)]
        candidates = torch.cat([warped.gap, torch.cat(rivals, 1) - picture, *layers.candidates(picture)], 1)
        cues = compress(torch.cat([candidates, gradient(picture), fine_detail(picture)], 1))
        chroma, colour_gap = layers.chroma_candidate(flows.detached(), torch.sigmoid(logit))
        colour = resize(compress(colour_gap.abs().sum(1, keepdim=True), 60), size)
        answer = self.net([cues, still, *covered, still_sides, colour], features)[0].split(self.OUTPUTS, 1)
        of_frames, of_blur, of_layers, residual, rematch_first, step_first, rematch_second, step_second = answer[:8]
        lean, stillness, shares = answer[8:]
        of_chroma, of_caption = (shares * 2).clamp(-0.25, 1).chunk(2, 1)

        gate, remaining = given("stillness", "gate"), residual_flow(*warped)
        to_first = flows.early.addcmul(remaining, rematch_first).addcmul(step_first, gate)
        to_second = flows.late.addcmul(remaining, rematch_second).addcmul(step_second, gate)
        chroma = of_chroma * chroma

        enlarged = resize(torch.cat([logit + 3 * lean, stillness, others], 1), size)
        logit, still_logit, avoidance, others = enlarged.split([1, 1, 1, 3], 1)
        # A frame whose warp lands on something still cannot see the picture behind it. The U-Net says
        # how strongly to avoid such a frame.
        mask = torch.sigmoid(logit - covered.gap * (1 + 8 * avoidance))
        mixed, pictures = warped.mixed(mask), [*warped, *rivals, *layers.pictures]
        low, high = (reduce(extreme, pictures).detach() for extreme in (torch.minimum, torch.maximum))
        weights = torch.cat([of_frames, of_blur * gate, of_layers], 1)
        corrected = (mixed + weigh(candidates, weights * 2)).clamp(low - OVERSHOOT, high + OVERSHOOT)
        confidence = resize(given("overlay_confidence", "confidence"), size)
        corrected = corrected.lerp(given("overlay_picture", "luma"), confidence)

        unmoved = _unmoved(given, corrected.detach() - lumas.early, still_logit, resize(of_caption, size))
        zero = torch.zeros_like(time)
        unwarped = torch.cat([1 - time, time, zero], 1)
        # The luma's residual corrects the warped mix, and so goes where that goes. The chroma's is too coarse for it.
        luma = (corrected - mixed + luma_residual(residual * gate)) * (1 - unmoved)
        masks = torch.cat([mask, others.lerp(unwarped, unmoved)], 1)
        blend = Blend(to_first, to_second, masks, luma, chroma, layered=zero)
        # The opaque layer has no weights, and the network learns to do what it can without it.
        return blend if self.training else layers.with_opaque_layer(blend, picture, confidence)


def _unmoved(given: Given, change: Tensor, still_logit: Tensor, of_caption: Tensor) -> Tensor:
    """Each pixel's share of a plain mix of the two frames. `change` is from the earlier frame to the new one."""
    still, still_sides = given("stillness", "still").split([1, 2], 1)
    # A pixel that does not change at all, as in a letterbox, stays as it is unless something bold crosses it.
    is_frozen = given("stillness", "frozen") * (2 - change.abs() / OVERSHOOT).clamp(0, 1)
    share = torch.maximum(torch.sigmoid(8 * still_logit + 1) * still, is_frozen)
    # A caption that comes or goes dissolves where it stands.
    return share.addcmul(1 - share, of_caption * still_sides.amax(1, keepdim=True))
