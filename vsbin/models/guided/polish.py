"""The end of level 2, at the working size, which restores the detail that half size cannot hold."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.exposure import DECONVOLUTION_CANDIDATES, Blur, deconvolution_candidates, weigh
from vsbin.models.guided.witnesses import WITNESS_CANDIDATES
from vsbin.models.unet import UNet, compress

WIDTH = 32


class Polisher(nn.Module):
    """One learned step of deconvolution."""

    def __init__(self, coarse_features: int, is_first: bool, has_witnesses: bool) -> None:
        super().__init__()
        self.has_witnesses = has_witnesses
        self.candidates = DECONVOLUTION_CANDIDATES + 2 + has_witnesses * (WITNESS_CANDIDATES + 1)
        self.net = UNet(self.candidates, self.candidates, [WIDTH], coarse_features if is_first else WIDTH)

    def forward(
        self, luma: Tensor, heard: Tensor, sharp: Tensor, blur: Blur, features: Tensor, strength: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`heard` holds the candidates that come from the neighbours."""
        own, glow = deconvolution_candidates(luma, sharp, blur)
        candidates = torch.cat([*own, heard, glow] if self.has_witnesses else [*own, heard], 1)
        weights, features = self.net([compress(candidates)], features)
        return sharp + weigh(candidates, weights * strength), features
