"""One deconvolution block at the working size, which restores the detail that half size cannot hold."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.camera.conditioning import Conditioning
from vsbin.models.guided.level2.candidates import DECONVOLUTION_CANDIDATES, deconvolution_candidates
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.gates import luma_residual, motion_gate, residual_gate
from vsbin.models.operators.sampling import weigh
from vsbin.models.operators.unet import UNet, compress

WIDTH = 32


class FineBlock(nn.Module):
    def __init__(self, extra_candidates: int, carried: int) -> None:
        super().__init__()
        self.candidates = DECONVOLUTION_CANDIDATES + extra_candidates + 1
        self.net = UNet(self.candidates, self.candidates + 4, [WIDTH], carried)

    def forward(
        self,
        blurry: Tensor,
        sharp: Tensor,
        kernel: Kernel,
        extra_candidates: list[Tensor],
        features: Tensor,
        conditioning: Conditioning,
        strength: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """A better estimate than `sharp`, and this block's features."""
        moving = motion_gate(kernel.path)
        own, excess = deconvolution_candidates(blurry, sharp, kernel, moving, conditioning.linear)
        candidates = torch.cat([*own, *extra_candidates, excess], 1)
        answer, features = self.net([compress(candidates)], features, conditioning.cues)
        weights, residual = (answer * strength).split([self.candidates, 4], 1)
        # No residual goes where nothing moves, or where nothing is left to explain.
        unexplained = own[0].detach().abs() + (sharp.detach() - blurry).abs()
        gate = residual_gate(unexplained, 0.02) * moving
        return (sharp + weigh(candidates, weights)).addcmul(luma_residual(residual), gate), features
