"""Scenes for the shutter estimator. Each shot is filmed with several shutters, so only blur can tell them apart.

A scene keeps no pictures, and so is small:

    evidence    of four frames in a row
    shutter     in frames
    speed       of its faster parts, in pixels a frame
"""

from collections.abc import Iterator
from itertools import islice

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.guided.network import GuidedBIN
from vsbin.stream.plan import FRAME
from vsbin.training.blur import sensor_noise
from vsbin.training.codec import Planes, delivered
from vsbin.training.scenes import Scenes, as_planes, is_damaged, speed_of
from vsbin.training.shots import Shot, endless_shots, maybe_sharpened
from vsbin.training.sources import Sources
from vsbin.training.takes import FRAME_TIMES, is_linear
from vsbin.training.unrolled import by_frame, unroll

# The first is sharp.
SHUTTERS_PER_SHOT = 3
# A shot's first and last frames have motion on one side only, and their evidence differs.
STARTING_SHARE, ENDING_SHARE = 0.2, 0.1


def make_shutter_scenes(model: GuidedBIN, device: str, sources: Sources, rng: Generator, count: int) -> Scenes:
    exposures = (each for shot in endless_shots(rng, sources, device) for each in _exposures(rng, shot))
    filmed, shutters, are_compressed = zip(*islice(exposures, count), strict=True)
    luma = torch.stack([luma[_shown(rng)] for luma, _ in delivered(rng, filmed, are_compressed)])
    return _witnessed(model, luma.to(device)) | {"shutter": torch.tensor(shutters)}


@torch.no_grad()
def _witnessed(model: GuidedBIN, luma: Tensor) -> Scenes:
    wanted = {"flow": FRAME_TIMES[:-1], "shutter_features": FRAME_TIMES[1:-1]}
    made = unroll(model, {FRAME: by_frame(FRAME_TIMES[0], luma=luma)}, wanted)
    flows, evidence = (
        batch.unflatten(0, (-1, len(luma))).cpu()
        for batch in (made["flow"]["flows"], made["shutter_features"]["features"])
    )
    return {"evidence": evidence.transpose(0, 1).contiguous(), "speed": torch.stack([*map(speed_of, flows)]).amax(0)}


def _exposures(rng: Generator, shot: Shot) -> Iterator[tuple[Planes, float, bool]]:
    """Frames, their shutter, and whether a codec is to follow."""
    for exposure in (1, *(shot.any_exposure(rng) for _ in range(SHUTTERS_PER_SHOT - 1))):
        linear_light = is_linear(rng, shutter := exposure / shot.stride)
        frames = maybe_sharpened(rng, shot.filmed(exposure, linear_light))
        if is_damaged(rng, linear_light):
            frames = frames + sensor_noise(rng, frames)
        yield as_planes(frames), shutter * (exposure > 1), is_damaged(rng, linear_light)


def _shown(rng: Generator) -> Tensor:
    """Which frames the filter would show the model. Beyond a shot, its nearest frame stands in."""
    count = len(FRAME_TIMES)
    first = int(rng.integers(1, count - 1)) * (rng.random() < STARTING_SHARE)
    return torch.arange(count).clamp(first, count - 1 - (rng.random() < ENDING_SHARE))
