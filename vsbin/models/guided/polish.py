"""The full-size end of level 2, which restores the detail that half size cannot hold."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.exposure import DECONVOLUTION_CANDIDATES, Blur, deconvolution_candidates, weigh
from vsbin.models.unet import UNet, compress

WIDTH = 32


class Polisher(nn.Module):
    """One learned step of deconvolution."""

    CANDIDATES = DECONVOLUTION_CANDIDATES + 2

    def __init__(self, coarse_features: int, is_first: bool) -> None:
        super().__init__()
        self.net = UNet(self.CANDIDATES, self.CANDIDATES, [WIDTH], coarse_features if is_first else WIDTH)

    def forward(
        self, luma: Tensor, aligned: Tensor, sharp: Tensor, blur: Blur, features: Tensor, strength: Tensor
    ) -> tuple[Tensor, Tensor]:
        candidates = torch.cat([*deconvolution_candidates(luma, sharp, blur), aligned], 1)
        weights, features = self.net([compress(candidates)], features)
        return sharp + weigh(candidates, weights * strength), features
