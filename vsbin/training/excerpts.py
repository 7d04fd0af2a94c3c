"""Short runs of real footage that are fit to learn from."""

from itertools import islice, pairwise

import cv2
import numpy as np
from numpy.random import Generator

from vsbin.colour import ycc_from_rgb
from vsbin.likeness import DEFAULT_THRESHOLD, THUMBNAIL, unlikeness
from vsbin.training.sources import Footage, Pixels, shrink

SHORT_SIDES = (400, 300, 220, 160)
DUPLICATE_DIFFERENCE = 0.15


def excerpt(rng: Generator, footage: Footage, length: int) -> Pixels | None:
    """`length` frames from a random place, or None if that place is too still, too short or has a cut."""
    short_side = int(rng.choice(SHORT_SIDES))
    start = int(rng.integers(max(footage.length - length, 0) + 1))
    frames: list[Pixels] = []
    for large in islice(footage.frames(start), 2 * length):
        frame = shrink(large, short_side)
        # A repeated frame would teach stutter.
        if not frames or cv2.absdiff(frame, frames[-1]).mean() > DUPLICATE_DIFFERENCE:
            frames.append(frame)
        if len(frames) == length:
            return None if _has_cut(frames) else np.stack(frames)
    return None


def _has_cut(frames: list[Pixels]) -> bool:
    small = np.stack([cv2.resize(frame, THUMBNAIL[::-1], interpolation=cv2.INTER_AREA) for frame in frames[::2]])
    thumbnails = np.einsum("yc,nhwc->nyhw", ycc_from_rgb() / 255, small)
    return any(unlikeness(*pair).overall > DEFAULT_THRESHOLD for pair in pairwise(thumbnails))


def lively_crop(rng: Generator, frames: Pixels, side: int) -> Pixels:
    """The most changing of a few random crops, since most of a picture is still."""
    corners = rng.integers(np.subtract(frames.shape[1:3], side) + 1, size=(4, 2))
    crops = (frames[:, top : top + side, left : left + side] for top, left in corners)
    return max(crops, key=lambda crop: crop[::4, ::4, ::4].std(0).mean())
