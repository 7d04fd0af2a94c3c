"""Finds the cuts around a frame. Each verdict depends on two frames alone, so a seek cannot change it."""

from collections.abc import Mapping

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Array
from vsbin.filter.likeness import THUMBNAIL, unlikeness
from vsbin.filter.planes import read_thumbnail

DEFAULT_THRESHOLD = 0.38
REMEMBERED = 256


class CutFinder:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._verdicts: dict[int, bool] = {}
        self._thumbnails: dict[int, Array] = {}

    def shot_around(self, index: int, frames: Mapping[int, vs.VideoFrame]) -> range:
        """The frames, of those given, that no cut parts from frame `index`."""
        first = last = index
        while first - 1 in frames and not self._is_cut_after(first - 1, frames):
            first -= 1
        while last + 1 in frames and not self._is_cut_after(last, frames):
            last += 1
        return range(first, last + 1)

    def _is_cut_after(self, index: int, frames: Mapping[int, vs.VideoFrame]) -> bool:
        if frames[index].props.get("_SceneChangeNext") or frames[index + 1].props.get("_SceneChangePrev"):
            return True
        if index not in self._verdicts:
            pair = [self._thumbnail(number, frames) for number in (index, index + 1)]
            # A frame with NaN in it is a shot of its own, so that it spoils no other.
            is_broken = not np.isfinite(pair).all()
            _remember(self._verdicts, index, is_broken or 0 < self._threshold < unlikeness(*pair))
        return self._verdicts[index]

    def _thumbnail(self, index: int, frames: Mapping[int, vs.VideoFrame]) -> Array:
        if index not in self._thumbnails:
            _remember(self._thumbnails, index, read_thumbnail(frames[index], THUMBNAIL))
        return self._thumbnails[index]


def _remember[T](memory: dict[int, T], index: int, value: T) -> None:
    if len(memory) == REMEMBERED:
        del memory[next(iter(memory))]
    memory[index] = value
