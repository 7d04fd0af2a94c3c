"""Level 2's chroma. It works at half the luma's size whatever the subsampling, which is all that blur leaves."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.exposure import weigh
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import resize, sample_along, size_of
from vsbin.models.unet import Projection

TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)
# Luma that varies less than this along the path says nothing of the colour.
LEAST_VARIANCE = 2e-3


class Colourist(nn.Module):
    """A blurred pixel is a mix of the colours along its path, so its chroma must move as its luma did.

    Sharpened apart, the two leave a fringe on saturated edges.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weights = Projection(features, len(TAPS) + 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, seen: Surroundings, chroma: Tensor, sharp: Tensor, path: Tensor, features: Tensor) -> Tensor:
        """`sharp` is the deblurred luma, at half size."""
        size = size_of(path)
        planes = [seen.luma, *resize(chroma, size).chunk(2, 1)]
        along = sample_along(torch.cat(planes, 1), path, TAPS).chunk(3, 1)
        luma, *colours = (samples - plane for samples, plane in zip(along, planes, strict=True))
        weights = resize(self.weights(features) * seen.strength, size)
        # A regression of each colour on luma, folded into the weights of the same taps.
        change = (sharp - seen.luma) * (1 + weights[:, :1]) / ((luma * luma).sum(1, keepdim=True) + LEAST_VARIANCE)
        weights = weights[:, 1:] + luma * change
        return chroma + resize(torch.cat([weigh(colour, weights) for colour in colours], 1), size_of(chroma))
