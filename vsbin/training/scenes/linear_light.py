"""Scenes for the linear-light classifier: pairs that differ only in how the blur was averaged.

On other scenes it would go by noise, which is easier to see, and take all noisy footage for a camera's.

    luma, flows     of three frames: blurred in coded values, then in linear light
    shutter         in frames
    odds            how often it is drawn
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from numpy.random import Generator

from vsbin.training.pool import Scenes
from vsbin.training.scenes.analysis import flows_of
from vsbin.training.scenes.camera import Camera, Lens, sensor_noise
from vsbin.training.scenes.codec import as_planes, delivered
from vsbin.training.scenes.shutter import SHOTS
from vsbin.training.sources import Sources

# A codec needs one more frame than is kept.
TIMES = range(4)
# The shares that get noise, and a codec.
DAMAGED_SHARE = 0.55
# A pair that differs by less than this, as a root mean square, matters less.
TELLING_DIFFERENCE = 0.01


def make_linear_light_scenes(checkpoint: Path, sources: Sources, rng: Generator, count: int) -> Scenes:
    filmed, shutters, differences = [], [], []
    for shot in islice(replace(SHOTS, times=TIMES).endless(rng, sources), count):
        camera = Camera.blurring(rng, shot, Lens.drawn(rng))
        coded, linear = (replace(camera, linear_light=each).film(shot, TIMES) for each in (False, True))
        noise = sensor_noise(rng, coded) * (rng.random() < DAMAGED_SHARE)
        filmed += [as_planes(coded + noise), as_planes(linear + noise)]
        shutters.append(float(camera.shutter))
        differences.append((linear - coded).square().mean().sqrt())
    are_compressed = (rng.random(count) < DAMAGED_SHARE).repeat(2).tolist()
    received = [(luma[1:], chroma[1:]) for luma, chroma in delivered(rng, filmed, are_compressed)]
    return {
        "luma": torch.stack([luma for luma, _ in received]).unflatten(0, (count, 2)),
        "flows": torch.stack([flows_of(checkpoint, shot) for shot in received]).unflatten(0, (count, 2)),
        "shutter": torch.tensor(shutters),
        "odds": (torch.stack(differences) / TELLING_DIFFERENCE).clamp(1e-3, 1),
    }
