"""Decodes one video stream of a file, or numbered pictures, with any frame at hand."""

import logging
import os
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import vapoursynth as vs

from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.pixels import Pixels
from vsbin.jobs.reading.fitting import Canvas
from vsbin.jobs.reading.piped import PipedDecoder
from vsbin.jobs.reading.timeline import Seconds

NO_TIMESTAMP = -(2**63)
MOST_CACHED_MEGABYTES = 1000
# ffmpeg's own decoders skip the transparency.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
EXACTLY_SEEKABLE = ("matroska", "mov")
# Formats that may begin and end anywhere, and whose clock may jump.
STREAMS = ("mpegts", "mpeg")
# By the rotation that ffprobe gives.
TURNS = {90: "Turn270", 180: "Turn180", 270: "Turn90"}

# BestSource's signature leaves out the timestamps that it returns, and VapourSynth warns of that.
logging.getLogger("vapoursynth").addFilter(lambda record: "no return value(s) named" not in record.getMessage())


@dataclass(frozen=True, kw_only=True)
class VideoFile:
    name: str  # as ffmpeg takes it
    first_number: int | None  # of numbered pictures
    container: str
    stream: Facts
    track: int  # BestSource's number for the stream
    index_folder: Path
    frames_kept: int
    is_damaged: bool = False
    length: int | None = None  # in frames, if the last is left out
    repeats_fields: bool = False
    canvas: Canvas | None = None  # if the frames are not all alike

    def indexed(self, *, upright: bool = False) -> tuple[vs.VideoNode, Seconds]:
        """As stored, with each frame's timestamp or NaN."""
        found = self._read(exporttimestamps=True, apply_rotation=upright)
        ticks = np.array(found["timestamps"], np.int64, ndmin=1)[: self.length]
        tick = found["timebasenum"] / found["timebaseden"]
        return found["clip"][: self.length], np.where(ticks == NO_TIMESTAMP, np.nan, ticks * tick)

    def clip(self) -> vs.VideoNode:
        """Upright and of one format. It is larger than `size` where that is odd."""
        if self.canvas:
            # BestSource turns only frames of one size.
            clip = self.canvas.fitted(
                self._read(rff=True, apply_rotation=False) if self.repeats_fields else self.indexed()[0]
            )
            return getattr(clip.std, TURNS[self._rotation])() if self._rotation in TURNS else clip
        clip, stamps = (self._read(rff=True), np.empty(0)) if self.repeats_fields else self.indexed(upright=True)
        has_hidden_alpha = self._alpha_decoder is not None
        if self.repeats_fields or (self.size(clip) == (clip.width, clip.height) and not has_hidden_alpha):
            return clip
        pixels = Pixels.of(clip, has_hidden_alpha or "_Alpha" in clip.get_frame(0).props)
        decoder = PipedDecoder(lambda n: self._options(n, stamps, pixels), pixels, self.size(clip), self.frames_kept)
        return decoder.clip_like(clip)

    def size(self, clip: vs.VideoNode) -> tuple[int, int]:
        if self.canvas:
            return clip.width, clip.height
        stated = self.stream["width"], self.stream["height"]
        width, height = stated[::-1] if self._is_turned else stated
        is_same = abs(width - clip.width) < 1 << clip.format.subsampling_w
        is_same &= abs(height - clip.height) < 1 << clip.format.subsampling_h
        return (width, height) if is_same else (clip.width, clip.height)

    @property
    def pixel_aspect(self) -> Fraction | None:
        """The container's word overrides the stream's, unless that changes."""
        width, height = map(int, self.stream.get("sample_aspect_ratio", "0:1").split(":"))
        if self.canvas and self.canvas.aspects:
            width, height = self.canvas.aspects[0].as_integer_ratio()
        return (Fraction(height, width) if self._is_turned else Fraction(width, height)) if width and height else None

    @property
    def _rotation(self) -> int:
        return round(sum(data.get("rotation", 0) for data in self.stream.get("side_data_list", ()))) % 360

    @property
    def _is_turned(self) -> bool:
        return self._rotation % 180 == 90

    @property
    def _alpha_decoder(self) -> str | None:
        tags = {key.lower(): value for key, value in self.stream.get("tags", {}).items()}
        return ALPHA_DECODERS.get(self.stream.get("codec_name", "")) if tags.get("alpha_mode") == "1" else None

    def _read(self, **options: Any) -> Any:
        # Its default of 100 MB is thousands of small frames, and too few large ones for the filter's window.
        megabytes = 3 * self.stream["width"] * self.stream["height"] * self.frames_kept >> 20
        return vs.core.bs.VideoSource(
            os.fsencode(self.name),
            track=self.track,
            start_number=self.first_number,
            # Threads hide damage differently each time, and BestSource then fails to recognise the frame.
            threads=int(self.is_damaged),
            cachesize=min(megabytes + 1, MOST_CACHED_MEGABYTES),
            cachemode=4,
            cachepath=os.fsencode(self.index_folder / ("damaged" if self.is_damaged else "index")),
            showprogress=False,
            **options,
        )

    def _options(self, first: int, stamps: Seconds, pixels: Pixels) -> list[str]:
        reading, trim = ["-c:v", self._alpha_decoder] if self._alpha_decoder else [], f"start_frame={first}"
        if self.first_number is not None:
            reading, trim = ["-start_number", str(self.first_number + first)], "start_frame=0"
        elif first and self.container.startswith(EXACTLY_SEEKABLE) and stamps[first - 1] < stamps[first]:
            time = f"{max(stamps[first - 1 : first + 1].mean(), 0):.6f}"
            reading += ["-copyts", "-seek_timestamp", "1", "-noaccurate_seek", "-ss", time]
            trim = f"start={time}"
        name = pixels.yuv_name
        if self.stream["pix_fmt"].startswith("yuvj"):
            # Or ffmpeg would narrow the range.
            name = replace(pixels, has_alpha=False).yuv_name.replace("yuv", "yuvj")
        return [*reading, "-i", self.name, "-map", f"0:{self.stream['index']}", "-vf", f"trim={trim}", "-pix_fmt", name]
