"""Finds and reads photos and sharp footage. Pictures are RGB, channels last."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from vsbin.errors import Refusal

Pixels = NDArray[np.uint8]

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
VIDEO_SUFFIXES = {".mp4", ".mkv", ".mov", ".webm", ".avi", ".m4v"}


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
    footage: list[Footage]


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
