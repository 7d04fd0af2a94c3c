"""Scenes for the shutter estimator. Each shot is filmed with several shutters, so only blur can tell them apart.

A scene keeps no pictures, and so is small:

    evidence    of four frames in a row
    shutter     in frames
    speed       of its faster parts, in pixels a frame
"""

from collections.abc import Iterator
from itertools import batched, islice

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.guided.network import GuidedBIN
from vsbin.models.sampling import gaussian
from vsbin.stream.plan import FRAME
from vsbin.training.blur import expose, sensor_noise
from vsbin.training.codec import compressed, from_codes, to_codes
from vsbin.training.excerpts import excerpt, lively_crop
from vsbin.training.layers import LayeredShot
from vsbin.training.scenes import FOOTAGE_SHARE, SCENES_PER_ENCODE, Scenes, as_planes, is_damaged, speed_of
from vsbin.training.sources import Sources
from vsbin.training.takes import FRAME_TIMES, LONGEST_SHUTTER, SIZE, STEPPED_SHARE, TAKES_PER_EXCERPT, is_linear
from vsbin.training.unrolled import by_frame, unroll

# The first is sharp.
SHUTTERS_PER_SHOT = 3
# Footage has blur of its own. At a shorter stride, that alone would be a shutter.
FOOTAGE_STRIDES = (6, 8)
# In pixels a frame. A slower shot shows no blur, and a faster one needs more instants.
SLOWEST, FAST = 1.5, 8
SHARPENED_SHARE = 0.2
# A shot's first and last frames have motion on one side only, and their evidence differs.
STARTING_SHARE, ENDING_SHARE = 0.2, 0.1


def make_shutter_scenes(model: GuidedBIN, device: str, sources: Sources, rng: Generator, count: int) -> Scenes:
    exposures = (each for latent, stride in _shots(rng, sources, device) for each in _exposures(rng, latent, stride))
    frames, shutters, damage = zip(*islice(exposures, count), strict=True)
    delivered = []
    for group in batched(zip(frames, damage, strict=True), SCENES_PER_ENCODE):
        codes = to_codes(*map(torch.stack, zip(*(as_planes(rgb) for rgb, _ in group), strict=True)))
        ways = from_codes(*codes)[0], from_codes(*compressed(rng, *codes))[0]
        delivered += [ways[is_compressed][row, _shown(rng)] for row, (_, is_compressed) in enumerate(group)]
    return _witnessed(model, torch.stack(delivered).to(device)) | {"shutter": torch.tensor(shutters)}


@torch.no_grad()
def _witnessed(model: GuidedBIN, luma: Tensor) -> Scenes:
    wanted = {"flow": FRAME_TIMES[:-1], "evidence": FRAME_TIMES[1:-1]}
    made = unroll(model, {FRAME: by_frame(FRAME_TIMES[0], luma=luma)}, wanted)
    flows, evidence = (
        batch.unflatten(0, (-1, len(luma))).cpu() for batch in (made["flow"]["flows"], made["evidence"]["evidence"])
    )
    return {"evidence": evidence.transpose(0, 1).contiguous(), "speed": torch.stack([*map(speed_of, flows)]).amax(0)}


def _margin(stride: int) -> int:
    return int(LONGEST_SHUTTER * stride) // 2


def _shots(rng: Generator, sources: Sources, device: str) -> Iterator[tuple[Tensor, int]]:
    """Without end: sharp RGB instants, and how many of them make a frame."""
    while True:
        if sources.footage and rng.random() < (FOOTAGE_SHARE / TAKES_PER_EXCERPT if sources.photos else 0.5):
            stride, footage = int(rng.choice(FOOTAGE_STRIDES)), sources.footage[rng.integers(len(sources.footage))]
            if (frames := excerpt(rng, footage, len(_instants(stride)))) is None:
                continue
            for _ in range(TAKES_PER_EXCERPT):
                yield torch.from_numpy(lively_crop(rng, frames, SIZE)).permute(0, 3, 1, 2) / 255, stride
        elif (shot := LayeredShot(rng, sources, SIZE).to(device)).speed > SLOWEST:
            stride = 8 if shot.speed < FAST or rng.random() < STEPPED_SHARE else 16
            yield torch.cat([shot.at(part).cpu() for part in _instants(stride).split(16)]), stride


def _instants(stride: int) -> Tensor:
    margin = _margin(stride)
    return torch.arange(FRAME_TIMES[0] * stride - margin, FRAME_TIMES[-1] * stride + margin + 1) / stride


def _exposures(rng: Generator, latent: Tensor, stride: int) -> Iterator[tuple[Tensor, float, bool]]:
    """RGB frames, their shutter, and whether a codec is to follow."""
    lengths = rng.integers(2 + (stride > 8), int(LONGEST_SHUTTER * stride) + 1, SHUTTERS_PER_SHOT - 1).tolist()
    for length in (1, *lengths):
        linear_light = is_linear(rng, length / stride)
        starts = (_margin(stride) + index * stride - length // 2 for index in range(len(FRAME_TIMES)))
        frames = torch.stack([expose(latent[start : start + length], linear_light) for start in starts])
        if rng.random() < SHARPENED_SHARE:
            frames = frames + (frames - gaussian(frames, rng.uniform(0.6, 1.5))) * rng.uniform(0.3, 1.2)
        if is_damaged(rng, linear_light):
            frames = frames + sensor_noise(rng, frames)
        yield frames, length / stride * (length > 1), is_damaged(rng, linear_light)


def _shown(rng: Generator) -> Tensor:
    """Which frames the filter would show the model. Beyond a shot, its nearest frame stands in."""
    count = len(FRAME_TIMES)
    first = int(rng.integers(1, count - 1)) * (rng.random() < STARTING_SHARE)
    return torch.arange(count).clamp(first, count - 1 - (rng.random() < ENDING_SHARE))
