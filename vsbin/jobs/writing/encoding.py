"""Feeds frames to an encoder. Any change of colour is made here, since ffmpeg's releases differ on it."""

import math
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import vapoursynth as vs

from vsbin.jobs import ffmpeg
from vsbin.jobs.pixels import Pixels
from vsbin.jobs.writing import raw_stream
from vsbin.jobs.writing.containers import Container
from vsbin.jobs.writing.spatial import Spatial

UNSPECIFIED, BT709, BT601 = 2, 1, 6


@dataclass(frozen=True, kw_only=True)
class Encoding:
    container: Container
    options: tuple[str, ...]
    pixels: Pixels
    narrows_range: bool
    size: tuple[int, int]
    tags: dict[str, Any]  # frame properties, the same for every chunk
    spatial: Spatial
    icc_profile: bytes | None
    rate: Fraction
    tick: Fraction

    def rounded(self, stamp: int) -> int:
        """In microseconds, as the container stores it."""
        step = 1000 if self.container.is_matroska else 1
        return step * math.floor(stamp * self.tick * 1_000_000 / step + Fraction(1, 2))

    def write(
        self,
        clip: vs.VideoNode,
        stamps: Sequence[int],
        target: str,
        written: Callable[[vs.VideoFrame], None] = lambda _: None,
    ) -> None:
        """`stamps` holds each frame's start, then the end. `target` is a name as ffmpeg takes it."""
        # Guessing a rate from the timestamps would give each chunk a header of its own.
        reading = ["-copyts", "-fpsprobesize", "0", "-f", "matroska"]
        data = raw_stream.header(self.pixels, self.size, self.rate, self.tags, self.spatial)
        if self.pixels.is_float:
            # Matroska cannot name floats to ffmpeg 5, and pictures need no times.
            size, rate = "{}x{}".format(*self.size), str(1 / self.tick)
            reading, data = ["-f", "rawvideo", "-pix_fmt", self.pixels.float_name, "-s", size, "-framerate", rate], b""
        timing = ["-fps_mode", "passthrough", "-enc_time_base:v", f"{self.tick.numerator}/{self.tick.denominator}"]
        if self.container.is_matroska:
            # The join takes a chunk to start at 0 if its first frames are too long or too large to probe.
            timing += ["-output_ts_offset", f"-{self.rounded(stamps[0])}us"]
        command = [*ffmpeg.FFMPEG, *reading, "-i", "-", *timing, *self.container.writing, *self.options, target]
        with ffmpeg.running(command, stdin=subprocess.PIPE) as encoder:
            assert encoder.stdin
            frames = converted(clip, self.pixels, self.narrows_range).frames()
            for frame, (start, end) in zip(frames, pairwise(stamps), strict=True):
                picture = raw_stream.samples(frame, self.pixels, self.size)
                data += (
                    picture if self.pixels.is_float else raw_stream.cluster(picture, start * self.tick, end * self.tick)
                )
                try:
                    encoder.stdin.write(data)
                except OSError:
                    # The encoder has gone, and its status says why.
                    break
                data = b""
                written(frame)
        self.spatial.mend(Path(target))


def converted(clip: vs.VideoNode, pixels: Pixels, narrows_range: bool) -> vs.VideoNode:
    source = Pixels.of(clip)
    if source.family != "yuv":
        # Decoders often leave RGB untagged, and tag grey as RGB.
        clip = clip.std.SetFrameProps(_Matrix=0 if source.family == "rgb" else UNSPECIFIED)
    if clip.format == pixels.vapoursynth and not narrows_range:
        return clip
    colour = {"range": 0} if narrows_range else {}
    if source.family != pixels.family:
        # A tag overrides matrix_in, which is what players guess without one.
        guess = BT709 if clip.height > 576 or clip.width > 1024 or source.family == "gray" else BT601
        colour = {"matrix_in": guess, "range": int(pixels.family != "yuv")}
        if pixels.family != "rgb" and source.family != "yuv":
            colour["matrix"] = BT709
    width, height = pixels.padded((clip.width, clip.height))
    return clip.resize.Spline36(
        width,
        height,
        format=pixels.vapoursynth,
        # Reading past the edge repeats it, so an odd size is padded and not scaled.
        src_width=width,
        src_height=height,
        dither_type="ordered" if pixels.bits < source.bits else "none",
        **colour,
    )


def tags_of(clip: vs.VideoNode, pixels: Pixels, narrows_range: bool) -> dict[str, Any]:
    props = converted(clip, pixels, narrows_range).get_frame(0).props
    return {name: int(props[name]) if name[0] == "_" else props[name] for name in raw_stream.TAGS if name in props}


def in_folder(folder: Path, pattern: str) -> str:
    """A pattern for numbered pictures in a folder whose own name may hold a %."""
    return f"{str(folder).replace('%', '%%')}/{pattern}"
