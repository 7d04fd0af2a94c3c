"""Level 2's chroma. It works at half the luma's size whatever the subsampling, which is all that blur leaves."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.guided.camera import Camera
from vsbin.models.guided.estimate import Estimate
from vsbin.models.guided.exposure import Blur, weigh
from vsbin.models.guided.polish import Polisher
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.guided.witnesses import Witnesses, side_by_side
from vsbin.models.sampling import gaussian, length, resize, sample_along, size_of
from vsbin.models.unet import Projection

TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)
# Luma that varies less than this along the path says nothing of the colour.
LEAST_VARIANCE = 2e-3
# The same, within a bell of each of these widths.
LEAST_GUIDE_VARIANCE, GUIDE_SIGMAS = 3e-4, (1, 2)
# Makes chroma's differences about as large as luma's, which a polisher is built for.
GAIN = 3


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
        """The correction to the chroma. `sharp` is the deblurred luma."""
        size = size_of(path)
        planes = [seen.luma, *chroma.chunk(2, 1)]
        along = sample_along(torch.cat(planes, 1), path, TAPS).chunk(3, 1)
        luma, *colours = (samples - plane for samples, plane in zip(along, planes, strict=True))
        weights = resize(self.weights(features) * seen.strength, size)
        # A regression of each colour on luma, folded into the weights of the same taps.
        change = (sharp - seen.luma) * (1 + weights[:, :1]) / ((luma * luma).sum(1, keepdim=True) + LEAST_VARIANCE)
        weights = weights[:, 1:] + luma * change
        return torch.cat([weigh(colour, weights) for colour in colours], 1)


class ColourPolisher(nn.Module):
    """A step of deconvolution for both planes. Codecs starve chroma, so it leans on the neighbours and on luma."""

    def __init__(self, carried: int) -> None:
        super().__init__()
        self.polisher = Polisher(carried, True, 2 * len(GUIDE_SIGMAS))

    def forward(
        self,
        chromas: Sequence[Tensor],
        correction: Tensor,
        sharp: Estimate,
        witnesses: Witnesses,
        camera: Camera,
        strength: Tensor,
    ) -> Tensor:
        """A better correction. `chromas` are of the frame before, the frame and the one after."""
        previous, blurry, following, correction = (
            torch.cat(each.chunk(2, 1)) * GAIN for each in (*chromas, correction)
        )
        luma, path, bend, features, strength = (torch.cat([each] * 2) for each in (*sharp, strength))
        colour, blur = blurry + correction, Blur(path, bend)
        witnesses, moving = witnesses.of_colour(previous, following), (length(path) - 1e-3).clamp(max=1)
        heard = [
            (side_by_side(witnesses.blurry) - blurry) * side_by_side(witnesses.standing),
            witnesses.candidates(colour, 0.0),
            *(_guided(colour.detach(), luma, sigma) * moving for sigma in GUIDE_SIGMAS),
        ]
        # Only luma glows.
        camera = Camera(0.0, None if camera.cues is None else torch.cat([camera.cues] * 2))
        polished, _ = self.polisher(blurry, torch.cat(heard, 1), colour, blur, camera, features, strength)
        return side_by_side(polished - blurry) / GAIN


def _guided(colour: Tensor, luma: Tensor, sigma: float) -> Tensor:
    """The two terms of a guided filter: smoothing, and the detail that a regression on luma predicts."""
    moments = gaussian(torch.cat([luma, colour, luma * luma, luma * colour], 1), sigma)
    mean_luma, mean_colour, square, product = moments.chunk(4, 1)
    slope = (product - mean_luma * mean_colour) / (square - mean_luma * mean_luma + LEAST_GUIDE_VARIANCE)
    return torch.cat([mean_colour - colour, slope * (luma - mean_luma)], 1)
