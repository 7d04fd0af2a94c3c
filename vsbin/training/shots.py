"""Shots as runs of sharp instants, so that one shot can be filmed in several ways."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.operators.sampling import gaussian
from vsbin.training.blur import expose
from vsbin.training.excerpts import excerpt, lively_crop
from vsbin.training.layers import LayeredShot
from vsbin.training.scenes import FOOTAGE_SHARE
from vsbin.training.sources import Sources
from vsbin.training.takes import FRAME_TIMES, LONGEST_SHUTTER, SIZE, STEPPED_SHARE, TAKES_PER_EXCERPT

# Footage has blur of its own. At a shorter stride, that alone would be a shutter.
FOOTAGE_STRIDES = (6, 8)
# In pixels a frame. A slower shot shows no blur, and a faster one needs more instants.
SLOWEST, FAST = 1.5, 8
SHARPENED_SHARE = 0.2


class Shot(NamedTuple):
    instants: Tensor  # RGB
    stride: int  # how many of them make a frame

    def any_exposure(self, rng: Generator) -> int:
        """In instants. It is long enough to blur."""
        return int(rng.integers(2 + (self.stride > 8), int(LONGEST_SHUTTER * self.stride) + 1))

    def filmed(self, exposure: int, linear_light: bool) -> Tensor:
        """The frames at FRAME_TIMES."""
        starts = (_margin(self.stride) + index * self.stride - exposure // 2 for index in range(len(FRAME_TIMES)))
        return torch.stack([expose(self.instants[start : start + exposure], linear_light) for start in starts])


def endless_shots(rng: Generator, sources: Sources, device: str) -> Iterator[Shot]:
    while True:
        if sources.footage and rng.random() < (FOOTAGE_SHARE / TAKES_PER_EXCERPT if sources.photos else 0.5):
            stride, footage = int(rng.choice(FOOTAGE_STRIDES)), sources.footage[rng.integers(len(sources.footage))]
            if (frames := excerpt(rng, footage, len(_times(stride)))) is None:
                continue
            for _ in range(TAKES_PER_EXCERPT):
                yield Shot(torch.from_numpy(lively_crop(rng, frames, SIZE)).permute(0, 3, 1, 2) / 255, stride)
        elif (layers := LayeredShot(rng, sources, SIZE).to(device)).speed > SLOWEST:
            stride = 8 if layers.speed < FAST or rng.random() < STEPPED_SHARE else 16
            yield Shot(torch.cat([layers.at(part).cpu() for part in _times(stride).split(16)]), stride)


def maybe_sharpened(rng: Generator, frames: Tensor) -> Tensor:
    """As cameras do."""
    if rng.random() >= SHARPENED_SHARE:
        return frames
    return frames + (frames - gaussian(frames, rng.uniform(0.6, 1.5))) * rng.uniform(0.3, 1.2)


def _margin(stride: int) -> int:
    return int(LONGEST_SHUTTER * stride) // 2


def _times(stride: int) -> Tensor:
    margin = _margin(stride)
    return torch.arange(FRAME_TIMES[0] * stride - margin, FRAME_TIMES[-1] * stride + margin + 1) / stride
