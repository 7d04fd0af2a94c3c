"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

Most of the error that blur leaves lies in the lower half of the frequencies, so all but the last
passes work at half size. A draft comes first, and is then joined with the neighbours' drafts.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.flow import overexposure
from vsbin.models.guided.camera import CAMERA_CUES, JUDGED, Camera
from vsbin.models.guided.colour import Colourist, ColourPolisher
from vsbin.models.guided.estimate import Estimate, Pass
from vsbin.models.guided.exposure import SHIFT_CANDIDATES, Blur, shift_candidates
from vsbin.models.guided.finish import enlarged
from vsbin.models.guided.glare import dimmed
from vsbin.models.guided.polish import WIDTH, Polisher
from vsbin.models.guided.refine import SUMMARY_WIDTH, Refiner
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.guided.velocity import Velocity
from vsbin.models.guided.witnesses import Witnesses, side_by_side
from vsbin.models.sampling import halve, resize, size_of
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import Projection
from vsbin.stream.plan import PICTURE, SMALL, taps


def _exposure(given: Given) -> Tensor:
    return overexposure(given(SMALL, "luma"), given(SMALL, "luma"))


class DeblurLevel(nn.Module):
    def __init__(
        self,
        widths: Sequence[int],
        refinements: int,
        polishes: int,
        has_witnesses: bool,
        knows_camera: bool,
        polishes_colour: bool,
    ) -> None:
        super().__init__()
        self.knows_camera = knows_camera
        width, cues = widths[0], knows_camera * CAMERA_CUES
        self.velocity = Velocity(widths)
        self.opener = Pass(SHIFT_CANDIDATES + Surroundings.TEMPORAL_CANDIDATES, widths, width)
        self.summariser = Projection(width, SUMMARY_WIDTH)
        self.refiner = Refiner(widths, refinements, has_witnesses, cues) if refinements else None
        width, has_witnesses = width if refinements else SUMMARY_WIDTH, has_witnesses and refinements > 0
        self.colourist = Colourist(width)
        self.colour_polisher = ColourPolisher(width + cues) if polishes_colour and has_witnesses else None
        self.polishers = nn.ModuleList(
            Polisher((WIDTH if number else width) + cues, has_witnesses) for number in range(polishes)
        )

    def declare(self) -> list[Declared]:
        @step(reads=Surroundings.READS, gives=Estimate._fields)
        def draft(given: Given) -> Outputs:
            return dimmed(self._draft, given, _exposure(given))

        drafts = Estimate.reads(0, *(self.refiner.neighbours if self.refiner else ()))
        chromas = taps(SMALL, "chroma", *((-1, 0, 1) if self.colour_polisher else (0,)))

        @step(reads=Surroundings.READS + chromas + drafts + self.knows_camera * JUDGED, gives=(*PICTURE, *Blur._fields))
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
        seen, camera = Surroundings(given), Camera.judged(given) if self.knows_camera else Camera()
        estimate, witnesses = self.refiner(seen, camera, given) if self.refiner else (Estimate.drafted(given, 0), None)
        luma = self._luma(given, seen, camera, estimate, witnesses)
        # Colour follows luma, and teaches it nothing but features.
        sharp = Estimate(halve(luma).detach(), estimate.path.detach(), estimate.bend.detach(), estimate.features)
        chroma = self._chroma(given, seen, camera, sharp, witnesses)
        return {"luma": luma, "chroma": chroma, **estimate.blur._asdict(), "coarse": estimate.luma}

    def _luma(
        self, given: Given, seen: Surroundings, camera: Camera, estimate: Estimate, witnesses: Witnesses | None
    ) -> Tensor:
        previous, luma, following = (given(SMALL, "luma", offset) for offset in (-1, 0, 1))
        sharp = luma + enlarged(estimate.luma - seen.luma, size_of(luma))
        if not self.polishers:
            return sharp
        witnesses = witnesses and witnesses.enlarged(previous, following)
        aligned = side_by_side(witnesses.blurry) - luma if witnesses else seen.aligned(previous, luma, following)
        blur, features = estimate.blur.resized(size_of(luma)), estimate.features
        for polisher in self.polishers:
            heard = torch.cat([aligned, witnesses.candidates(sharp, camera.light)], 1) if witnesses else aligned
            sharp, features = polisher(luma, heard, sharp, blur, camera, features, seen.strength)
        return sharp

    def _chroma(
        self, given: Given, seen: Surroundings, camera: Camera, sharp: Estimate, witnesses: Witnesses | None
    ) -> Tensor:
        chroma, size = given(SMALL, "chroma"), size_of(sharp.luma)
        correction = self.colourist(seen, halved := resize(chroma, size), sharp.luma, sharp.path, sharp.features)
        if self.colour_polisher and witnesses:
            previous, following = (resize(given(SMALL, "chroma", offset), size) for offset in (-1, 1))
            correction = self.colour_polisher(
                [previous, halved, following], correction, sharp, witnesses, camera, seen.strength
            )
        return chroma + resize(correction, size_of(chroma))
