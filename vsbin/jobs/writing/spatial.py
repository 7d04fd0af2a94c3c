"""A video's 360° projection and 3D layout, in Matroska's terms, which is how ffmpeg is handed them."""

import math
import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

from vsbin.jobs.ffmpeg import Facts

SPHERE, STEREO = "Spherical Mapping", "Stereo 3D"
# The other layouts mix the eyes by row or by frame, and do not survive interpolation.
STEREO_MODES = {"left_right": 1, "bottom_top": 2, "top_bottom": 3, "right_left": 11}
# As side data names them: the usual order, then the inverted one.
ORDERS = {"side by side": ("left_right", "right_left"), "top and bottom": ("top_bottom", "bottom_top")}
PROJECTIONS = {"equirectangular": 1, "tiled equirectangular": 1, "cubemap": 2}
APPLES_BOX = re.compile(rb"vexu\0\0\0.(eyes|proj)", re.DOTALL)


@dataclass(frozen=True)
class Spatial:
    stereo_mode: int = 0
    projection: int = 0
    private: bytes = b""  # the projection's bounds or padding
    pose: tuple[float, ...] = ()  # yaw, pitch and roll

    @classmethod
    def of(cls, stream: Facts) -> Self:
        stereo, sphere = _side_data(stream, STEREO), _side_data(stream, SPHERE)
        order = ORDERS[stereo["type"]][stereo["inverted"]] if stereo.get("type") in ORDERS else None
        mode = STEREO_MODES.get(order or stream.get("tags", {}).get("stereo_mode"), 0)
        if not (projection := PROJECTIONS.get(sphere.get("projection", ""))):
            return cls(mode)
        private = struct.pack(">3I", 0, 0, sphere["padding"]) if projection == 2 else _bounds(sphere, stream)
        return cls(mode, projection, private, tuple(float(sphere[angle]) for angle in ("yaw", "pitch", "roll")))

    @property
    def eyes(self) -> tuple[int, int]:
        """How many pictures stand across, and how many down."""
        return 1 + (self.stereo_mode in (1, 11)), 1 + (self.stereo_mode in (2, 3))

    def mend(self, movie: Path) -> None:
        """From release 7.1, ffmpeg adds Apple's box to an MP4, which names no layout and hides the box that does."""
        if self.stereo_mode and movie.suffix.lower() in (".mp4", ".mov"):
            with movie.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
                for start in [box.start() for box in APPLES_BOX.finditer(data)]:
                    data[start : start + 4] = b"free"


def lost(source: Facts, output: Facts) -> Iterator[str]:
    """Given a video stream of each."""
    held, mode = Spatial.of(output), source.get("tags", {}).get("stereo_mode", "mono")
    if _side_data(source, SPHERE).get("projection", "rectilinear") != "rectilinear" and not held.projection:
        yield "the 360° projection"
    if (_side_data(source, STEREO).get("type", "2D") != "2D" or mode != "mono") and not held.stereo_mode:
        yield "the 3D layout"


def _side_data(stream: Facts, kind: str) -> Facts:
    return next((data for data in stream.get("side_data_list", ()) if data.get("side_data_type") == kind), {})


def _bounds(sphere: Facts, stream: Facts) -> bytes:
    """ffprobe gives what is missing from the whole sphere in pixels. These shares give the same pixels."""
    shares = []
    for side, ends in (("height", ("top", "bottom")), ("width", ("left", "right"))):
        before, after = (sphere.get(f"bound_{end}", 0) for end in ends)
        pixel = Fraction(2**32 - 1, stream[side] + before + after)
        shares += [math.floor(before * pixel), math.ceil((before + after) * pixel) - math.floor(before * pixel)]
    return struct.pack(">5I", 0, *shares)
