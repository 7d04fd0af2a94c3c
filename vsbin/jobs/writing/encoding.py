"""Feeds frames to an encoder. Any change of colour is made here, since ffmpeg's releases differ on it."""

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

UNSPECIFIED, BT709, BT601 = 2, 1, 6


@dataclass(frozen=True, kw_only=True)
class Encoding:
    container: Container
    options: tuple[str, ...]
    pixels: Pixels
    size: tuple[int, int]
    tags: dict[str, Any]  # frame properties, the same for every chunk
    rate: Fraction
    tick: Fraction

    def write(
        self, clip: vs.VideoNode, stamps: Sequence[int], target: str, progress: Callable[[], object] = lambda: None
    ) -> None:
        """`stamps` holds each frame's start, then the end. `target` is a name as ffmpeg takes it."""
        # Guessing a rate from the timestamps would give each chunk a header of its own.
        reading = ["-copyts", "-fpsprobesize", "0", "-f", "matroska", "-i", "-"]
        timing = ["-fps_mode", "passthrough", "-enc_time_base:v", f"{self.tick.numerator}/{self.tick.denominator}"]
        command = [*ffmpeg.FFMPEG, *reading, *timing, *self.options, "-f", self.container.muxer, target]
        with ffmpeg.running(command, stdin=subprocess.PIPE) as encoder:
            assert encoder.stdin
            data = raw_stream.header(self.pixels, self.size, self.rate, self.tags)
            for frame, (start, end) in zip(converted(clip, self.pixels).frames(), pairwise(stamps), strict=True):
                data += raw_stream.cluster(frame, self.pixels, self.size, start * self.tick, end * self.tick)
                try:
                    encoder.stdin.write(data)
                except OSError:
                    # The encoder has gone, and its status says why.
                    break
                data = b""
                progress()


def converted(clip: vs.VideoNode, pixels: Pixels) -> vs.VideoNode:
    source = Pixels.of(clip)
    if source.family != "yuv":
        # Decoders often leave RGB untagged, and tag grey as RGB.
        clip = clip.std.SetFrameProps(_Matrix=0 if source.family == "rgb" else UNSPECIFIED)
    if clip.format == pixels.vapoursynth:
        return clip
    colour: dict[str, int] = {}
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


def tags_of(clip: vs.VideoNode, pixels: Pixels) -> dict[str, Any]:
    props = converted(clip, pixels).get_frame(0).props
    return {name: int(props[name]) if name[0] == "_" else props[name] for name in raw_stream.TAGS if name in props}


def in_folder(folder: Path, pattern: str) -> str:
    """A pattern for numbered pictures in a folder whose own name may hold a %."""
    return f"{str(folder).replace('%', '%%')}/{pattern}"
