"""The full-size end of level 2, which restores the detail that half size cannot hold."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.guided.exposure import DECONVOLUTION_CANDIDATES, Blur, deconvolution_candidates, weigh
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import resize_flow, size_of, warp
from vsbin.models.unet import UNet, compress

WIDTH = 32


class Polisher(nn.Module):
    """One learned step of deconvolution."""

    CANDIDATES = DECONVOLUTION_CANDIDATES + 2

    def __init__(self, coarse_features: int, is_first: bool) -> None:
        super().__init__()
        self.net = UNet(self.CANDIDATES, self.CANDIDATES, [WIDTH], coarse_features if is_first else WIDTH)

    def forward(
        self, seen: Surroundings, lumas: Sequence[Tensor], sharp: Tensor, blur: Blur, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        previous, luma, following = lumas
        size = size_of(luma)
        aligned = [warp(previous, resize_flow(seen.backward, size)), warp(following, resize_flow(seen.forward, size))]
        candidates = torch.cat([*deconvolution_candidates(luma, sharp, blur), torch.cat(aligned, 1) - luma], 1)
        weights, features = self.net([compress(candidates)], features)
        return sharp + weigh(candidates, weights * seen.strength), features
