"""What the packets of each stream show: where it ends, and whether an edit list hides part of it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts

# Where an edit list hides packets: only before the file begins, or within it too.
Edit = Literal["start", "inside", None]
# The samples that an AAC encoder puts before the sound, and that every MP4 hides.
PRIMING = 2112
# Seconds of hidden sound that nobody would notice.
UNNOTICED = 0.025


@dataclass
class Packets:
    """Times are seconds on the file's own clock."""

    first: float = math.inf  # the earliest start, hidden or not
    last: float = -math.inf  # the latest start that is shown
    last_duration: float = 0
    count: int = 0
    keyframes: int = 0
    hides_middle: bool = False
    _is_hiding: bool = False

    @property
    def end(self) -> float:
        return self.last + self.last_duration

    def edit(self, stream: Facts, file_start: float) -> Edit:
        start = float(stream.get("start_time", 0))
        priming = PRIMING / int(stream["sample_rate"]) if stream.get("codec_name") == "aac" else UNNOTICED
        is_trimmed = start - self.first > priming + 0.001
        if self.hides_middle or (is_trimmed and start > file_start + UNNOTICED):
            return "inside"
        return "start" if is_trimmed else None

    def add(self, start: float, duration: float, flags: str) -> None:
        self.first = min(self.first, start)
        self.count += 1
        self.keyframes += "K" in flags
        if "D" in flags:
            self._is_hiding = self.last > -math.inf
            return
        self.hides_middle |= self._is_hiding
        if start >= self.last:
            self.last, self.last_duration = start, duration


def packets_of(name: str) -> defaultdict[int, Packets]:
    """By the stream's index. It reads the whole file, and decodes nothing."""
    streams = defaultdict[int, Packets](Packets)
    for packet in ffmpeg.listed("packet", "stream_index,pts_time,dts_time,duration_time,flags", name):
        start = float(packet.get("pts_time") or packet.get("dts_time", "nan"))
        streams[int(packet["stream_index"])].add(start, float(packet.get("duration_time", 0)), packet["flags"])
    return streams
