"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

Most of the error that blur leaves lies in the lower half of the frequencies, so all but the last
passes work at half size. A draft comes first, and is then joined with the neighbours' drafts.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.flow import overexposure
from vsbin.models.guided.colour import Colourist
from vsbin.models.guided.estimate import Estimate, Pass
from vsbin.models.guided.exposure import SHIFT_CANDIDATES, Blur, shift_candidates
from vsbin.models.guided.finish import enlarged
from vsbin.models.guided.glare import dimmed
from vsbin.models.guided.polish import Polisher
from vsbin.models.guided.refine import SUMMARY_WIDTH, Refiner
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.guided.velocity import Velocity
from vsbin.models.guided.witnesses import side_by_side
from vsbin.models.sampling import halve, size_of
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import Projection
from vsbin.stream.plan import PICTURE, SMALL, taps


def _exposure(given: Given) -> Tensor:
    return overexposure(given(SMALL, "luma"), given(SMALL, "luma"))


class DeblurLevel(nn.Module):
    def __init__(self, widths: Sequence[int], refinements: int, polishes: int, has_witnesses: bool) -> None:
        super().__init__()
        width = widths[0]
        self.velocity = Velocity(widths)
        self.opener = Pass(SHIFT_CANDIDATES + Surroundings.TEMPORAL_CANDIDATES, widths, width)
        self.summariser = Projection(width, SUMMARY_WIDTH)
        self.refiner = Refiner(widths, refinements, has_witnesses) if refinements else None
        width = width if refinements else SUMMARY_WIDTH
        self.colourist = Colourist(width)
        self.polishers = nn.ModuleList(
            Polisher(width, number == 0, has_witnesses and refinements > 0) for number in range(polishes)
        )

    def declare(self) -> list[Declared]:
        @step(reads=Surroundings.READS, gives=Estimate._fields)
        def draft(given: Given) -> Outputs:
            return dimmed(self._draft, given, _exposure(given))

        drafts = Estimate.reads(0, *(self.refiner.neighbours if self.refiner else ()))

        @step(reads=Surroundings.READS + taps(SMALL, "chroma") + drafts, gives=(*PICTURE, *Blur._fields))
        def sharpen(given: Given) -> Outputs:
            return dimmed(self._finish, given, _exposure(given))

        return [draft, sharpen]

    def _draft(self, given: Given) -> Outputs:
        """Its features are a short summary, which can be kept and warped."""
        seen = Surroundings(given)
        blur, features = self.velocity(seen)
        corrections = [*shift_candidates(seen.luma, blur.path), seen.temporal_candidates()]
        estimate = self.opener(seen, Estimate(seen.luma, blur.path, blur.bend, features), corrections)
        return estimate._replace(features=self.summariser(estimate.features))._asdict()

    def _finish(self, given: Given) -> Outputs:
        """The picture and its blur, and for training the half-size estimate behind it."""
        seen = Surroundings(given)
        previous, luma, following = (given(SMALL, "luma", offset) for offset in (-1, 0, 1))
        estimate, witnesses = self.refiner(seen, given) if self.refiner else (Estimate.drafted(given, 0), None)
        sharp = luma + enlarged(estimate.luma - seen.luma, size_of(luma))
        if self.polishers:
            witnesses = witnesses and witnesses.enlarged(previous, following)
            aligned = side_by_side(witnesses.blurry) - luma if witnesses else seen.aligned(previous, luma, following)
            blur, features = Blur(estimate.path, estimate.bend).resized(size_of(luma)), estimate.features
            for polisher in self.polishers:
                heard = torch.cat([aligned, witnesses.candidates(sharp)], 1) if witnesses else aligned
                sharp, features = polisher(luma, heard, sharp, blur, features, seen.strength)
        chroma = given(SMALL, "chroma")
        colour = self.colourist(seen, chroma, halve(sharp).detach(), estimate.path.detach(), estimate.features)
        return {"luma": sharp, "chroma": colour, "path": estimate.path, "bend": estimate.bend, "coarse": estimate.luma}
