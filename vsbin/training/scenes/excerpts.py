"""Short runs of real video that are fit to learn from."""

from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Self

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.colour import ycc_from_rgb
from vsbin.likeness import DEFAULT_THRESHOLD, THUMBNAIL, unlikeness
from vsbin.training.scenes.layers import Shake, screen
from vsbin.training.sources import Footage, Pixels, shrink

DUPLICATE_DIFFERENCE = 0.15


def excerpt(rng: Generator, footage: Footage, length: int, short_side: int, stride: int) -> Pixels | None:
    """`length` frames from a random place, or None if that place is too still, too short or has a cut.

    Cuts are looked for between every `stride`th frame.
    """
    start = int(rng.integers(max(footage.length - length, 0) + 1))
    frames: list[Pixels] = []
    for large in islice(footage.frames(start), 2 * length):
        frame = shrink(large, short_side)
        if frames and frame.shape != frames[0].shape:
            return None
        # A repeated frame would teach stutter.
        if not frames or np.mean(cv2.mean(cv2.absdiff(frame, frames[-1]))[:3]) > DUPLICATE_DIFFERENCE:
            frames.append(frame)
        if len(frames) == length:
            return None if _has_cut(frames[::stride]) else np.stack(frames)
    return None


def _has_cut(frames: list[Pixels]) -> bool:
    small = np.stack([cv2.resize(frame, THUMBNAIL[::-1], interpolation=cv2.INTER_AREA) for frame in frames])
    thumbnails = np.einsum("yc,nhwc->nyhw", ycc_from_rgb() / 255, small)
    return any(unlikeness(*pair).overall > DEFAULT_THRESHOLD for pair in pairwise(thumbnails))


def lively_corner(rng: Generator, frames: Pixels, height: int, width: int, tries: int = 4) -> tuple[int, int]:
    """The top and left of the most changing of a few random crops, since most of a picture is still. Both are even."""
    corners = 2 * rng.integers(np.subtract(frames.shape[1:3], (height, width)) // 2 + 1, size=(tries, 2))
    sparse = frames[:: max(len(frames) // 8, 1)]
    return max(
        corners.tolist(), key=lambda at: sparse[:, at[0] :: 4, at[1] :: 4][:, : height // 4, : width // 4].std(0).mean()
    )


def as_rgb(frames: Pixels) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(frames)).permute(0, 3, 1, 2) / 255


@dataclass(frozen=True)
class FootageShot:
    """A square of sharp footage, of which every `stride`th frame is a frame of the shot."""

    frames: Pixels
    stride: int
    zero: int  # the frame at time 0
    corner: tuple[int, int]
    size: int
    shake: Shake | None = None
    shake_speed: float = 0

    def shaken(self, rng: Generator, speed: float) -> Self:
        return replace(self, shake=Shake.of(rng, speed), shake_speed=speed)

    def instants(self, shutter: float) -> tuple[Tensor, float]:
        if (count := round(shutter * self.stride)) < 2 and shutter <= 0.1:
            return torch.zeros(1), 0
        # Each frame stands for the time about it. Counting halves gives the shutters between odd counts of frames.
        count = max(count, 2)
        parts = 2 * count * max(min(round(self.shake_speed / self.stride), 16 // count), 1)
        return ((torch.arange(parts) + 0.5) / parts - 0.5) * (count / self.stride), count / self.stride

    def nearest_time(self, time: float) -> float:
        return min(max(round(time * self.stride), 1), self.stride - 1) / self.stride

    def at(self, times: Tensor) -> Tensor:
        numbers = (times * self.stride + self.zero).round().long().clamp(0, len(self.frames) - 1)
        (top, left), (height, width) = self.corner, self.frames.shape[1:3]
        if not self.shake:
            return as_rgb(self.frames[numbers.numpy(), top : top + self.size, left : left + self.size])
        centre = torch.tensor([left + (self.size - width) / 2, top + (self.size - height) / 2])
        grid = (self.shake.undone(screen(self.size), times) + centre) / torch.tensor([width / 2, height / 2])
        pictures = []
        for number, count in zip(*numbers.unique_consecutive(return_counts=True), strict=True):
            places, grid = grid[:count].view(1, -1, self.size, 2), grid[count:]
            seen = F.grid_sample(as_rgb(self.frames[number, None]), places, "bicubic", "reflection", False)
            pictures.append(seen[0].unflatten(1, (-1, self.size)).transpose(0, 1))
        return torch.cat(pictures).clamp(min=0)
