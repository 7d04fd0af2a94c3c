"""Judges the noise and compression in a frame. The less there is, the finer the detail that can come back."""

import torch
from torch import Tensor, nn

from vsbin.models.guided.trio import Trio
from vsbin.models.sampling import fine_detail, length, resize_flow, sample_along, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import UNet, compress, compress_length

# The span of the damage that is met. Like any result, it is handed on at a scale of about 1.
STOPS = 4
# In blur lengths.
SPANS = (0.125, 0.25, 0.5)
# The gain at which an error of one 8-bit code registers.
FAINT = 200


class DamageJudge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = UNet(2 * len(SPANS) + 7, 2, (16, 32))

    def declare(self) -> list[Declared]:
        @step(reads=Trio.READS, gives=("damage",))
        def damage(given: Given) -> Outputs:
            return {"damage": self(Trio(given)) / STOPS}

        return [damage]

    def forward(self, seen: Trio) -> Tensor:
        """In stops, where 0 is one 8-bit code."""
        luma, size = seen.luma, size_of(seen.luma)
        path = resize_flow(seen.path, size)
        behind, ahead = sample_along(luma, path, [side * span for side in (-1, 1) for span in SPANS]).chunk(2, 1)
        bends = behind + ahead - 2 * luma
        aligned = [warp(neighbour, resize_flow(flow, size)) for neighbour, flow in seen.neighbours]
        cues = [
            compress(torch.cat([bends, (ahead - behind).abs()], 1)),
            compress(torch.cat([bends[:, :1], fine_detail(luma), torch.cat(aligned, 1) - luma], 1), FAINT) / 2,
            compress_length(length(path)),
            luma * 2 - 1,
            (seen.shutter * 4 - 3).expand_as(luma),
        ]
        weights, opinions = self.net(cues)[0].chunk(2, 1)
        # Black bars and still areas tell nothing, so each spot has its own say.
        says = torch.sigmoid(4 * weights - 2)
        return (says * opinions * 4).sum((2, 3), keepdim=True) / (says.sum((2, 3), keepdim=True) + 10)
