"""Draws shots that can be filmed with any shutter: synthetic ones, and excerpts of sharp footage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from vsbin.training.scenes.camera import LONGEST_SHUTTER
from vsbin.training.scenes.excerpts import FootageShot, excerpt, lively_corner
from vsbin.training.scenes.synthetic import THIN_THINGS_SHARE, LayeredShot
from vsbin.training.scenes.textures import log_uniform
from vsbin.training.sources import Sources

# Decoding an excerpt is the costly part, so each gives several shots.
SHOTS_PER_EXCERPT = 4
LARGEST_EXCERPT = 400


@dataclass(frozen=True, kw_only=True)
class Shots:
    size: int
    times: range  # of the frames
    fastest: float  # in pixels a frame
    footage_share: float
    # Footage has blur of its own. At a short stride, that alone is a shutter.
    strides: Sequence[int]
    shaken_share: float
    shake_speeds: tuple[float, float]
    thin_share: float = THIN_THINGS_SHARE

    def endless(self, rng: Generator, sources: Sources) -> Iterator[LayeredShot | FootageShot]:
        while True:
            is_real = bool(sources.footage) and rng.random() < (self.footage_share if sources.photos else 0.5)
            excerpted = self._of_footage(rng, sources) if is_real else []
            for number in range(len(excerpted) if is_real else SHOTS_PER_EXCERPT):
                is_shaken = rng.random() < self.shaken_share
                fastest = self.fastest / (3 if is_shaken else 1)
                shot = (
                    excerpted[number]
                    if is_real
                    else LayeredShot.drawn(rng, sources, self.size, fastest, self.thin_share)
                )
                yield shot.shaken(rng, log_uniform(rng, *self.shake_speeds)) if is_shaken else shot

    def _of_footage(self, rng: Generator, sources: Sources) -> list[FootageShot]:
        """None where the place that was drawn is of no use."""
        stride, footage = int(rng.choice(self.strides)), sources.footage[rng.integers(len(sources.footage))]
        margin = round(LONGEST_SHUTTER * stride / 2)
        length, side = (len(self.times) - 1) * stride + 2 * margin + 1, int(rng.integers(self.size, LARGEST_EXCERPT))
        if (frames := excerpt(rng, footage, length, side, stride)) is None:
            return []
        corners = (lively_corner(rng, frames, self.size, self.size) for _ in range(SHOTS_PER_EXCERPT))
        return [FootageShot(frames, stride, margin - self.times[0] * stride, corner, self.size) for corner in corners]
