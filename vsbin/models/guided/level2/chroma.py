"""Deblurs the chroma. It works at half the luma's size whatever the subsampling, which is all that blur leaves."""

import torch
from torch import Tensor, nn

from vsbin.models.flow.chain import side_by_side
from vsbin.models.guided.camera.conditioning import CONDITIONING_CUES, Conditioning
from vsbin.models.guided.config import Config
from vsbin.models.guided.context import FrameContext, Frames
from vsbin.models.guided.level2.coarse_block import Estimate
from vsbin.models.guided.level2.fine_block import FineBlock
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.level2.neighbours import DATA_TERM_CANDIDATES, Neighbours
from vsbin.models.operators.gates import motion_gate
from vsbin.models.operators.sampling import gaussian, resize, sample_along, size_of
from vsbin.models.operators.unet import Projection
from vsbin.models.steps import Given
from vsbin.stream.plan import SMALL, taps

TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)
# Luma that varies less than this along the path says nothing of the colour.
LEAST_VARIANCE = 2e-3
# The same, within a Gaussian of each of these widths.
LEAST_GUIDE_VARIANCE, GUIDE_SIGMAS = 3e-4, (1, 2)
# Makes chroma's differences about as large as luma's, which a block is built for.
GAIN = 3


class ChromaDeblur(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.deblur_widths[0]
        self.reads = taps(SMALL, "chroma", *((-1, 0, 1) if config.chroma_blocks else (0,)))
        self.weights = Projection(width, 1 + len(TAPS))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        extra = 2 + DATA_TERM_CANDIDATES + 2 * len(GUIDE_SIGMAS)
        carried = width + config.conditioning * CONDITIONING_CUES
        self.blocks = nn.ModuleList(FineBlock(extra, carried) for _ in range(config.chroma_blocks))

    def forward(
        self, given: Given, context: FrameContext, conditioning: Conditioning, sharp: Estimate, neighbours: Neighbours
    ) -> Tensor:
        """`sharp` holds the deblurred luma at half size."""
        size, chroma = size_of(sharp.luma), given(SMALL, "chroma")
        correction = self._following_luma(context, resize(chroma, size), sharp)
        if self.blocks:
            chromas = (resize(given(SMALL, "chroma", offset), size) for offset in (-1, 0, 1))
            *planes, correction = (torch.cat(each.chunk(2, 1)) * GAIN for each in (*chromas, correction))
            correction = self._deconvolved(Frames(*planes), correction, sharp, neighbours, conditioning, context)
        return chroma + resize(correction, size_of(chroma))

    def _following_luma(self, context: FrameContext, chroma: Tensor, sharp: Estimate) -> Tensor:
        """A blurred pixel is a mix of the colours along its path, so its chroma must move as its luma did.

        Sharpened apart, the two leave a fringe on saturated edges.
        """
        planes = torch.cat([context.half.current, chroma], 1)
        along = sample_along(planes, sharp.path, TAPS).unflatten(1, (3, -1)) - planes.unsqueeze(2)
        luma, colours = along[:, 0], along[:, 1:]
        stretch, weights = resize(self.weights(sharp.features) * context.strength, size_of(chroma)).tensor_split([1], 1)
        # A regression of each colour on luma, folded into the weights of the same taps.
        change = (sharp.luma - context.half.current) / (luma.square().sum(1, keepdim=True) + LEAST_VARIANCE)
        return (colours * weights.addcmul(luma, change * (1 + stretch)).unsqueeze(1)).sum(2)

    def _deconvolved(
        self,
        chroma: Frames,
        correction: Tensor,
        sharp: Estimate,
        neighbours: Neighbours,
        conditioning: Conditioning,
        context: FrameContext,
    ) -> Tensor:
        """Codecs starve chroma, so it leans on the neighbours and on luma. Each plane is a sample of its own."""
        luma, path, bend, features, strength = (torch.cat([each] * 2) for each in (*sharp, context.strength))
        # Only luma has an excess in linear light.
        conditioning = Conditioning(0.0, None if conditioning.cues is None else torch.cat([conditioning.cues] * 2))
        blurry, neighbours = chroma.current, neighbours.of_chroma(chroma)
        colour = blurry + correction
        for block in self.blocks:
            extra = [
                (side_by_side(neighbours.blurry) - blurry) * side_by_side(neighbours.valid),
                neighbours.data_term(colour, 0.0),
                _guided_filters(colour.detach(), luma) * motion_gate(path),
            ]
            colour, _ = block(blurry, colour, Kernel(path, bend), extra, features, conditioning, strength)
        return side_by_side(colour - blurry) / GAIN


def _guided_filters(colour: Tensor, luma: Tensor) -> Tensor:
    """For each width, the two terms of a guided filter: smoothing, and the detail that a regression on luma gives."""
    products, terms = torch.cat([luma, colour, luma * luma, luma * colour], 1), []
    for sigma in GUIDE_SIGMAS:
        mean_luma, mean_colour, square, product = gaussian(products, sigma).chunk(4, 1)
        slope = (product - mean_luma * mean_colour) / (square - mean_luma * mean_luma + LEAST_GUIDE_VARIANCE)
        terms += [mean_colour - colour, slope * (luma - mean_luma)]
    return torch.cat(terms, 1)
