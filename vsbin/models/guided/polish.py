"""The end of level 2, at the working size, which restores the detail that half size cannot hold."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.guided.camera import Camera
from vsbin.models.guided.exposure import DECONVOLUTION_CANDIDATES, Blur, deconvolution_candidates, weigh
from vsbin.models.guided.witnesses import WITNESS_CANDIDATES
from vsbin.models.sampling import length
from vsbin.models.unet import UNet, compress

WIDTH = 32


class Polisher(nn.Module):
    """One learned step of deconvolution."""

    def __init__(self, carried: int, has_witnesses: bool, others: int = 0) -> None:
        """`others` counts the caller's own candidates."""
        super().__init__()
        self.has_witnesses = has_witnesses
        self.candidates = DECONVOLUTION_CANDIDATES + 2 + has_witnesses * (WITNESS_CANDIDATES + 1) + others
        outputs = self.candidates + 4 * has_witnesses
        self.net = UNet(self.candidates, outputs, [WIDTH], carried)

    def forward(
        self,
        blurry: Tensor,
        heard: Tensor,
        sharp: Tensor,
        blur: Blur,
        camera: Camera,
        features: Tensor,
        strength: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """`heard` holds the candidates that come from the neighbours, and then the others."""
        own, glow = deconvolution_candidates(blurry, sharp, blur, camera.light)
        candidates = torch.cat([*own, heard, glow] if self.has_witnesses else [*own, heard], 1)
        answer, features = self.net([compress(candidates)], features, camera.cues)
        answer = answer * strength
        polished = sharp + weigh(candidates, answer[:, : self.candidates])
        if self.has_witnesses:
            # Weights are smooth, so an edge needs a little paint. None goes where nothing moves or is left to explain.
            unsettled = (own[0].abs() + (sharp - blurry).abs()).detach()
            freedom = unsettled / (unsettled + 0.02) * (length(blur.path.detach()) - 1e-3).clamp(max=1)
            polished = polished + F.pixel_shuffle(answer[:, self.candidates :], 2) * freedom * 0.1
        return polished, features
