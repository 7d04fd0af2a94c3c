"""Scenes for the judge of glow. Each is a pair of twins that differ in the kind of blur alone.

Otherwise the judge would go by noise, which is easier to see, and take all noisy footage for a camera's.

    luma, flows     of three frames: blurred in coded values, then in light
    shutter         in frames
    glow            the root mean square of the twins' difference
"""

from collections.abc import Iterator
from itertools import islice

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.training.blur import sensor_noise
from vsbin.training.codec import delivered
from vsbin.training.scenes import Scenes, as_planes, flows_of
from vsbin.training.shots import Shot, endless_shots, maybe_sharpened
from vsbin.training.sources import Sources

# The frames that each of a shot's scenes has. A codec needs one more than are kept.
PARTS = (slice(0, 4), slice(2, 6))
# The shares that get noise, and a codec.
DAMAGED_SHARE = 0.55


def make_glow_scenes(device: str, sources: Sources, rng: Generator, count: int) -> Scenes:
    pairs = (each for shot in endless_shots(rng, sources, device) for each in _twins(rng, shot))
    twins, shutters = zip(*islice(pairs, count), strict=True)
    filmed = [as_planes(frames) for pair in twins for frames in pair]
    received = delivered(rng, filmed, (rng.random(count) < DAMAGED_SHARE).repeat(2).tolist())
    luma = torch.stack([luma[1:] for luma, _ in received])
    return {
        "luma": luma.unflatten(0, (count, 2)),
        "flows": flows_of(luma.to(device)).unflatten(0, (count, 2)),
        "shutter": torch.tensor(shutters),
        "glow": torch.stack([pair.diff(dim=0).square().mean().sqrt() for pair in twins]),
    }


def _twins(rng: Generator, shot: Shot) -> Iterator[tuple[Tensor, float]]:
    """RGB frames, and their shutter."""
    for part in PARTS:
        exposure = shot.any_exposure(rng)
        frames = torch.cat([shot.filmed(exposure, linear_light)[part] for linear_light in (False, True)])
        twins = maybe_sharpened(rng, frames).unflatten(0, (2, -1))
        yield twins + sensor_noise(rng, twins[0]) * (rng.random() < DAMAGED_SHARE), exposure / shot.stride
