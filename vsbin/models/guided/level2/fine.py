"""Level 2's second step: from the first estimates of three frames to the sharp frame, at the working size."""

from torch import Tensor, nn

from vsbin.models.flow.chain import side_by_side
from vsbin.models.guided.camera.conditioning import CONDITIONING_CUES, CONDITIONING_READS, Conditioning
from vsbin.models.guided.config import Config
from vsbin.models.guided.context import FrameContext, frame_gain
from vsbin.models.guided.level2.chroma import ChromaDeblur
from vsbin.models.guided.level2.coarse_block import Estimate
from vsbin.models.guided.level2.fine_block import WIDTH, FineBlock
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.level2.neighbours import DATA_TERM_CANDIDATES, Neighbours
from vsbin.models.guided.level2.recurrence import Recurrence
from vsbin.models.operators.gain import normalised
from vsbin.models.operators.sampling import enlarged, halve, size_of
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import PICTURE


class FineDeblur(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.is_conditioned, self.has_data_term = config.conditioning, config.neighbour_term
        self.recurrence = Recurrence(config)
        extra, cues = 2 + self.has_data_term * DATA_TERM_CANDIDATES, self.is_conditioned * CONDITIONING_CUES
        carried = [config.deblur_widths[0], *[WIDTH] * config.fine_blocks][: config.fine_blocks]
        self.blocks = nn.ModuleList(FineBlock(extra, width + cues) for width in carried)
        self.chroma = ChromaDeblur(config)

    def declare(self) -> list[Declared]:
        reads = FrameContext.READS + Recurrence.READS + self.chroma.reads + self.is_conditioned * CONDITIONING_READS

        @step(reads, gives=(*PICTURE, *Kernel._fields))
        def fine_deblur(given: Given) -> Outputs:
            return normalised(self, given, frame_gain(given))

        return [fine_deblur]

    def forward(self, given: Given) -> Outputs:
        """For training it gives the half-size luma too, as `coarse`."""
        context, conditioning = FrameContext(given), Conditioning.read(given) if self.is_conditioned else Conditioning()
        estimate, neighbours = self.recurrence(given, context, conditioning)
        luma = self._luma(context, conditioning, estimate, neighbours)
        # Chroma follows luma, and teaches it nothing but features.
        sharp = Estimate(halve(luma.detach()), estimate.path.detach(), estimate.bend.detach(), estimate.features)
        chroma = self.chroma(given, context, conditioning, sharp, neighbours)
        return {"luma": luma, "chroma": chroma, **estimate.kernel._asdict(), "coarse": estimate.luma}

    def _luma(
        self, context: FrameContext, conditioning: Conditioning, estimate: Estimate, neighbours: Neighbours
    ) -> Tensor:
        blurry, features = context.luma.current, estimate.features
        sharp = blurry + enlarged(estimate.luma - context.half.current, size_of(blurry))
        neighbours, kernel = neighbours.enlarged(context.luma), estimate.kernel.resized(size_of(blurry))
        aligned = side_by_side(neighbours.blurry) - blurry
        for block in self.blocks:
            extra = [aligned, neighbours.data_term(sharp, conditioning.linear)] if self.has_data_term else [aligned]
            sharp, features = block(blurry, sharp, kernel, extra, features, conditioning, context.strength)
        return sharp
