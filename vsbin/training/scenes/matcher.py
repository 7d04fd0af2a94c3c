"""Scenes for the matcher: two frames and the flow between them.

    pictures    luma and chroma of both frames, at half the working size
    flows       at an eighth of the working size: forward from the first frame, then backward from the second

A synthetic shot knows its flow exactly. Real video is labelled by a teacher.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.operators.sampling import halve
from vsbin.training.pool import Scenes
from vsbin.training.scenes.camera import expose, sensor_noise
from vsbin.training.scenes.codec import as_ycc
from vsbin.training.scenes.excerpts import as_rgb, excerpt, lively_corner
from vsbin.training.scenes.overlays import Overlay
from vsbin.training.scenes.synthetic import LayeredShot
from vsbin.training.scenes.teacher import taught_flows
from vsbin.training.sources import Sources

# Both at half the working size.
SIZE, FASTEST = 160, 40
REAL_SHARE = 0.2
# A labelled pair costs much more than a synthetic one, and is drawn this many times as often.
REAL_ODDS = 3
GAPS = (1, 2, 2, 3, 4, 6, 8)
SHAKEN_SHARE, BLURRED_SHARE, OVERLAY_SHARE = 0.25, 0.6, 0.08


def make_matcher_scenes(teacher: Path | None, sources: Sources, rng: Generator, count: int) -> Scenes:
    pictures, flows, odds = zip(*islice(_pairs(teacher, sources, rng), count), strict=True)
    return {"pictures": torch.stack(pictures), "flows": torch.stack(flows), "odds": torch.tensor(odds)}


def _pairs(teacher: Path | None, sources: Sources, rng: Generator) -> Iterator[tuple[Tensor, Tensor, float]]:
    while True:
        if not sources.moving or rng.random() > REAL_SHARE:
            yield *_synthetic(rng, sources), 1.0
        elif (frames := _real(rng, sources)) is not None:
            yield as_ycc(halve(frames)), F.avg_pool2d(taught_flows(teacher, frames), 8) / 8, REAL_ODDS


def _synthetic(rng: Generator, sources: Sources) -> tuple[Tensor, Tensor]:
    shot = LayeredShot.drawn(rng, sources, SIZE, FASTEST)
    shot = shot.shaken(rng, rng.uniform(1, 12)) if rng.random() < SHAKEN_SHARE else shot
    # The matcher sees little detail, so a few instants make a blur.
    instants, _ = shot.instants(rng.uniform(0, 1) * (rng.random() < BLURRED_SHARE))
    instants = torch.linspace(instants[0], instants[-1], min(len(instants), 6))
    frames = torch.stack([expose(shot.at(instants + time)) for time in (0, 1)])
    if rng.random() < OVERLAY_SHARE:
        frames = Overlay.drawn(rng, sources, SIZE).over(frames, torch.arange(2.0))
    flows = torch.stack([shot.flow(0, 1), shot.flow(1, 0)])
    return as_ycc(frames + sensor_noise(rng, frames) * rng.random()), F.avg_pool2d(flows, 4) / 4


def _real(rng: Generator, sources: Sources) -> Tensor | None:
    """Two frames at the working size."""
    gap, side = int(rng.choice(GAPS)), int(rng.integers(2 * SIZE, 3 * SIZE + 1))
    if (frames := excerpt(rng, sources.any_clip(rng), gap + 1, side, gap)) is None:
        return None
    top, left = lively_corner(rng, frames, 2 * SIZE, 2 * SIZE)
    return as_rgb(frames[::gap, top : top + 2 * SIZE, left : left + 2 * SIZE])
