"""Finds the cuts around a frame. Each verdict depends on four frames alone, so a seek cannot change it."""

from collections.abc import Mapping
from functools import partial

import vapoursynth as vs

from vsbin.backends.base import Array
from vsbin.filter.memory import remembered
from vsbin.filter.planes import is_sound, read_thumbnail
from vsbin.likeness import THUMBNAIL, Unlikeness, unlikeness

Frames = Mapping[int, vs.VideoFrame]


class CutFinder:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._pairs: dict[int, Unlikeness] = {}
        self._thumbnails: dict[int, Array] = {}
        self._sound: dict[int, bool] = {}

    def shot_around(self, index: int, reach: range, frames: Frames) -> range:
        """The frames within `reach` of frame `index` that no cut parts from it.

        `frames` goes one further on each side, as far as the clip does.
        """
        first = last = index
        while first - index > reach[0] and first - 1 in frames and not self._is_cut_after(first - 1, frames):
            first -= 1
        while last - index < reach[-1] and last + 1 in frames and not self._is_cut_after(last, frames):
            last += 1
        return range(first, last + 1)

    def _is_cut_after(self, index: int, frames: Frames) -> bool:
        if frames[index].props.get("_SceneChangeNext") or frames[index + 1].props.get("_SceneChangePrev"):
            return True
        # A frame with a broken sample is a shot of its own, so that it spoils no other.
        if not self._are_sound(index, frames):
            return True
        if self._threshold == 0:
            return False
        before, pair, after = (self._pair(number, frames) for number in (index - 1, index, index + 1))
        # Wild motion lasts, so a lone break in the shapes is a cut even where the colours are alike.
        return max(pair.overall, pair.shapes - max(before.shapes, after.shapes) / 2) > self._threshold

    def _are_sound(self, index: int, frames: Frames) -> bool:
        """Whether this frame and the next exist, and hold only numbers."""
        return all(n in frames and remembered(self._sound, n, partial(is_sound, frames[n])) for n in (index, index + 1))

    def _pair(self, index: int, frames: Frames) -> Unlikeness:
        if not self._are_sound(index, frames):
            return Unlikeness(0, 0)
        return remembered(
            self._pairs, index, lambda: unlikeness(self._thumbnail(index, frames), self._thumbnail(index + 1, frames))
        )

    def _thumbnail(self, index: int, frames: Frames) -> Array:
        return remembered(self._thumbnails, index, lambda: read_thumbnail(frames[index], THUMBNAIL))
