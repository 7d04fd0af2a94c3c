"""Level 2's last step: a ConvLSTM carries the sharpest detail of the deblurred neighbours to the frame.

Blur differs from frame to frame, so what one frame has lost, another nearby often holds. On each side the ConvLSTM
starts at the farthest neighbour and walks toward the frame. At each neighbour its features set two gates, spot by
spot: how much of that neighbour enters a running picture, and how much of the picture so far is kept. The picture is
a weighted sum of neighbours, so only the weights are carried. The two that arrive are merged with the frame's own.

No state outlives the window, so a frame is the same whichever was asked for before it.
"""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.flow.chain import chain_reads, twice
from vsbin.models.guided.camera.conditioning import CONDITIONING_CUES, CONDITIONING_READS, Conditioning
from vsbin.models.guided.camera.frame_shutter import LEAST_SHUTTER
from vsbin.models.guided.config import Config
from vsbin.models.guided.level2.alignment import CUES, DETAILS, Aligned, aligned_neighbours
from vsbin.models.guided.level2.fine_block import FineBlock
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.interface import HalfSafe
from vsbin.models.operators.convlstm import ConvLSTM, State
from vsbin.models.operators.sampling import resize, size_of, weigh
from vsbin.models.operators.unet import Projection, Residual, training_precision
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import PICTURE, SMALL, taps

GATES = 2


class Gate(HalfSafe):
    """The ConvLSTM, at an eighth of the working size, with an encoder and a decoder at a quarter."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(CUES, width, 2, stride=2)
        self.block = Residual(width)
        self.down = nn.Conv2d(width, width, 3, stride=2, padding=1)
        self.memory = ConvLSTM(width, width)
        self.up = nn.Conv2d(width, width, 1)
        self.merge = nn.Conv2d(width, width, 3, padding=1)
        self.answer = Projection(width, GATES + DETAILS + 1).starting_small()

    def forward(self, cues: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """From each neighbour's cues, farthest first, to its answer; and the features at the last.

        An answer has the logits of the two gates, then a factor for each of the neighbour's details and its chroma.
        """
        with training_precision(cues[0]):
            encoded = self.block(self.stem(torch.cat(cues).to(self.stem.weight.dtype)))
            state: State | None = None
            hidden = []
            for coarse in self.down(F.relu(encoded)).chunk(len(cues)):
                hidden.append((state := self.memory(coarse, state)).hidden)
            features = encoded + F.interpolate(self.up(torch.cat(hidden)), scale_factor=2.0)
            features = features + self.merge(F.relu(features))
        return list(self.answer(features).chunk(len(cues))), features.chunk(len(cues))[-1]


class Fusion(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.radius, self.is_conditioned = config.fusion_radius, config.conditioning
        self.gate = Gate(config.fusion_width)
        carried = config.fusion_width + self.is_conditioned * CONDITIONING_CUES
        self.blocks = nn.ModuleList(FineBlock(1, carried) for _ in range(config.fusion_blocks))

    def declare(self) -> list[Declared]:
        around = range(-self.radius, self.radius + 1)
        reads = taps("deconvolved", "luma chroma", *around) + taps("kernel", "path", *around) + chain_reads(self.radius)
        reads += taps("fine_deblur", "bend") + taps(SMALL, "luma") + taps("shutter", "shutter")

        @step(reads + bool(self.is_conditioned and self.blocks) * CONDITIONING_READS, gives=PICTURE)
        def fusion(given: Given) -> Outputs:
            return self(given)

        return [fusion]

    def forward(self, given: Given) -> Outputs:
        luma, chroma = (given("deconvolved", plane) for plane in PICTURE)
        neighbours = aligned_neighbours(given, self.radius)[::-1]
        answers, features = self.gate([neighbour.cues for neighbour in neighbours])
        # It is full at a shorter shutter than the deconvolution's, so that one smeared frame is mended in full.
        strength = (given("shutter", "shutter") / LEAST_SHUTTER).clamp(max=1)
        weights = self.carried(neighbours, answers)
        # The frame's own picture has a weight of 1.
        scale = twice(strength / (1 + _both_sides(weights)))

        lumas, details, chromas = [], [], []
        for neighbour, answer, weight in zip(neighbours, answers, weights, strict=True):
            share = weight * scale
            of_details, of_chroma = (answer[:, GATES:] * share).split([DETAILS, 1], 1)
            lumas.append(weigh(neighbour.luma, share))
            details.append(weigh(neighbour.details, of_details))
            chromas.append(neighbour.chroma * resize(share + of_chroma, size_of(neighbour.chroma)))
        fused = luma + _both_sides(lumas) + resize(_both_sides(details), size_of(luma))
        if self.blocks:
            kernel = Kernel(given("kernel", "path"), given("fine_deblur", "bend")).resized(size_of(luma))
            conditioning = Conditioning.read(given) if self.is_conditioned else Conditioning()
            features = _both_sides([features])
        for block in self.blocks:
            fused, _ = block(given(SMALL, "luma"), fused, kernel, [fused - luma], features, conditioning, strength)
        return {"luma": fused, "chroma": chroma + resize(_both_sides(chromas), size_of(chroma))}

    def carried(self, neighbours: list[Aligned], answers: list[Tensor]) -> list[Tensor]:
        """Each neighbour's weight in the running picture, when that reaches the frame."""
        weights: list[Tensor] = []
        for neighbour, answer in zip(neighbours, answers, strict=True):
            admit, forget = answer[:, :GATES].chunk(2, 1)
            kept = torch.sigmoid(forget + 3)
            weights = [*(weight * kept for weight in weights), torch.exp((neighbour.prior + admit).clamp(max=8))]
        return weights


def _both_sides(terms: list[Tensor]) -> Tensor:
    """The sum over the neighbours, earlier and later."""
    return torch.add(*reduce(torch.add, terms).chunk(2))
