"""Finds and reads photos and video. Pictures are RGB, channels last."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from vsbin.errors import Refusal

Pixels = NDArray[np.uint8]

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
VIDEO_SUFFIXES = {".mp4", ".mkv", ".mov", ".webm", ".avi", ".m4v"}
HELD_OUT_EVERY = 10
# Of excerpts, the share that come from `videos` where there is footage too. They have more motion.
VIDEOS_SHARE = 0.75


@dataclass(frozen=True)
class Footage:
    """A video, or a folder of numbered frames. It is decoded as it is read, so it may be of any length."""

    path: Path

    @cached_property
    def _files(self) -> list[Path]:
        def by_number(path: Path) -> list[str]:
            return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]

        return sorted(_with_suffix(self.path.iterdir(), PHOTO_SUFFIXES), key=by_number)

    @cached_property
    def length(self) -> int:
        """For a video, what its header claims."""
        return len(self._files) if self.path.is_dir() else max(int(self._open().get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def frames(self, start: int = 0) -> Iterator[Pixels]:
        if self.path.is_dir():
            yield from map(read_photo, self._files[start:])
            return
        video = self._open()
        if start:
            video.set(cv2.CAP_PROP_POS_FRAMES, start)
        while video.grab():
            yield np.asarray(cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)

    def _open(self) -> cv2.VideoCapture:
        video = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        if not video.isOpened():
            raise Refusal(f"{self.path} is not a video that can be read")
        return video


@dataclass(frozen=True)
class Sources:
    photos: list[Path]
    # Sharp and slow, so that a mean of its frames is a true blur.
    footage: list[Footage]
    # Of any kind. Only frames that are left out of it are a truth.
    videos: list[Footage] = field(default_factory=list)

    @property
    def moving(self) -> list[Footage]:
        return self.footage + self.videos

    def part(self, *, is_held_out: bool) -> "Sources":
        half = int(is_held_out)
        return Sources(held_out(self.photos)[half], held_out(self.footage)[half], held_out(self.videos)[half])

    def any_clip(self, rng: Generator) -> Footage:
        clips = self.videos if self.videos and rng.random() < VIDEOS_SHARE else self.moving
        return clips[rng.integers(len(clips))]


def held_out[T](items: list[T]) -> tuple[list[T], list[T]]:
    """Every tenth is kept for validation. With fewer than ten, validation sees the training material."""
    held = items[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    return [item for index, item in enumerate(items, 1) if index % HELD_OUT_EVERY], held or items


def find_photos(paths: Iterable[Path]) -> list[Path]:
    return [photo for path in paths for photo in _require(_with_suffix(_below(path), PHOTO_SUFFIXES), path, "photos")]


def find_footage(paths: Iterable[Path]) -> list[Footage]:
    """Every video, and every folder that holds frames, as in the Adobe240 and GoPro trees."""
    found = []
    for path in paths:
        files = _below(path)
        folders = {frame.parent for frame in _with_suffix(files, PHOTO_SUFFIXES)} if path.is_dir() else set()
        found += _require(_with_suffix(files, VIDEO_SUFFIXES) + sorted(folders), path, "videos or folders of frames")
    return [Footage(path) for path in found]


def _below(path: Path) -> list[Path]:
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    return sorted(path.rglob("*")) if path.is_dir() else [path]


def _with_suffix(paths: Iterable[Path], suffixes: set[str]) -> list[Path]:
    # macOS leaves a hidden twin, with the same suffix, beside each file that it copies.
    return [path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith(".")]


def _require(found: list[Path], place: Path, kind: str) -> list[Path]:
    if not found:
        raise Refusal(f"found no {kind} at {place}")
    return found


def read_photo(path: Path) -> Pixels:
    photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if photo is None:
        raise Refusal(f"{path} is not a picture that can be read")
    return np.asarray(photo, np.uint8)


def shrink(picture: Pixels, short_side: int) -> Pixels:
    scale = short_side / min(picture.shape[:2])
    return np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
