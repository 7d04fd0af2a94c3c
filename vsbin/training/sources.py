"""Reads the photos and sharp footage that training scenes are made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
VIDEO_SUFFIXES = {".mp4", ".mkv", ".mov", ".webm", ".avi", ".m4v"}
FOOTAGE_HEIGHTS = (360, 240, 160)
MOST_FRAMES = 600
DUPLICATE_DIFFERENCE = 0.25


@dataclass(frozen=True)
class Sources:
    """RGB pictures, channels last. Each clip is listed once for each size it is kept at."""

    photos: list[Pixels]
    clips: list[Pixels]


def read_sources(paths: list[Path]) -> Sources:
    photos = [_read_photo(path) for path in paths if path.suffix.lower() in PHOTO_SUFFIXES]
    clips = []
    for path in paths:
        if path.suffix.lower() in VIDEO_SUFFIXES:
            frames = list(_distinct_frames(path))
            clips += [np.stack([shrink(frame, height) for frame in frames]) for height in FOOTAGE_HEIGHTS]
    return Sources(photos, clips)


def shrink(picture: Pixels, short_side: int) -> Pixels:
    scale = short_side / min(picture.shape[:2])
    return np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)


def _read_photo(path: Path) -> Pixels:
    photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if photo is None:
        raise ValueError(f"{path} is not a picture that can be read")
    return np.asarray(photo, np.uint8)


def _distinct_frames(path: Path) -> Iterator[Pixels]:
    """A repeated frame would teach stutter, so it is dropped."""
    video = cv2.VideoCapture(str(path))
    last = None
    for _ in range(MOST_FRAMES):
        found, bgr = video.read()
        if not found:
            break
        frame = shrink(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8), max(FOOTAGE_HEIGHTS))
        if last is None or cv2.absdiff(frame, last).mean() > DUPLICATE_DIFFERENCE:
            last = frame
            yield frame
    if last is None:
        raise ValueError(f"{path} is not a video that can be read")
