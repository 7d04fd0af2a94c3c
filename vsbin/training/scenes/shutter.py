"""Scenes for the shutter estimator. Each shot is filmed with several shutters, so only blur can tell them apart.

A scene keeps no pictures, and so is small:

    features    of four frames in a row
    shutter     in frames
    speed       of its faster parts, in pixels a frame
    defocus     in pixels
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.training.pool import Scenes, stacked
from vsbin.training.scenes.analysis import as_supplied, speed_of, trained
from vsbin.training.scenes.camera import Camera, Lens, sensor_noise
from vsbin.training.scenes.codec import Planes, as_planes, delivered
from vsbin.training.scenes.shots import Shots
from vsbin.training.sources import Sources
from vsbin.training.unrolled import across, unroll

FRAME_TIMES = range(-2, 4)
SHOTS = Shots(
    size=128, times=FRAME_TIMES, fastest=26, footage_share=0.25, strides=(6, 8), shaken_share=0.25, shake_speeds=(1, 12)
)
BLURS_PER_SHOT = 2
# A soft lens is easily taken for a long shutter.
SOFT_SHARE = 0.4
# A shot's first and last frames have motion on one side only, and their features differ.
STARTING_SHARE, ENDING_SHARE = 0.2, 0.1


def make_shutter_scenes(checkpoint: Path, sources: Sources, rng: Generator, count: int) -> Scenes:
    cameras, filmed = zip(*islice(_filmed(rng, sources), count), strict=True)
    scenes = []
    for camera, (luma, chroma) in zip(
        cameras, delivered(rng, filmed, [each.is_damaged(rng) for each in cameras]), strict=True
    ):
        shown, inner = _shown(rng), FRAME_TIMES[1:-1]
        supplied = as_supplied((luma[shown], chroma[shown]), FRAME_TIMES[0])
        known = unroll(trained(checkpoint), supplied, {"shutter_features": inner})
        scenes.append(
            {
                "features": across(known, "shutter_features", "features", inner),
                "speed": speed_of(across(known, "flow", "flows", FRAME_TIMES[:-1])).amax(),
                "shutter": torch.tensor(float(camera.shutter)),
                "defocus": torch.tensor(float(camera.lens.defocus)),
            }
        )
    return stacked(scenes)


def _filmed(rng: Generator, sources: Sources) -> Iterator[tuple[Camera, Planes]]:
    for shot in SHOTS.endless(rng, sources):
        lens = Lens.drawn(rng, SOFT_SHARE)
        for camera in (
            Camera.sharp(rng, shot, lens),
            *(Camera.blurring(rng, shot, lens) for _ in range(BLURS_PER_SHOT)),
        ):
            frames = camera.film(shot, FRAME_TIMES)
            yield camera, as_planes(frames + sensor_noise(rng, frames) * camera.is_damaged(rng))


def _shown(rng: Generator) -> Tensor:
    """Which frames the filter would show the model. Beyond a shot, its nearest frame stands in."""
    count = len(FRAME_TIMES)
    first = int(rng.integers(1, count - 1)) * (rng.random() < STARTING_SHARE)
    return torch.arange(count).clamp(first, count - 1 - (rng.random() < ENDING_SHARE))
