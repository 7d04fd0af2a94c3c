"""The video in pieces of at most ten seconds. A piece takes its name only once it is whole and checked."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.files import DRAFT_PREFIX, flush
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing.encoding import Encoding, in_folder

LONGEST_SECONDS = 10


@dataclass(frozen=True)
class Chunk:
    path: Path  # a video, or a folder of pictures numbered from 1
    frames: range  # of the filter's
    stamps: list[int]  # each frame's start, then the end

    def encode(self, clip: vs.VideoNode, encoding: Encoding, progress: Callable[[], object] = lambda: None) -> None:
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=DRAFT_PREFIX) as scratch:
            draft = Path(scratch, self.path.name)
            target = str(draft)
            if encoding.container.is_pictures:
                draft.mkdir()
                target = in_folder(draft, f"%d{draft.suffix}")
            try:
                encoding.write(clip[self.frames.start : self.frames.stop], self.stamps, target, progress)
            except ffmpeg.Failed as failure:
                raise Refusal(f"the encode failed: {failure}") from None
            read_back(target, len(self.frames), decode=encoding.container.is_pictures)
            for file in draft.iterdir() if draft.is_dir() else [draft]:
                flush(file)
            # A worker that was given up for lost may have finished it meanwhile.
            if not self.path.exists():
                draft.replace(self.path)


def split(schedule: Schedule, folder: Path, suffix: str) -> list[Chunk]:
    chunks, first, stamps = list[Chunk](), 0, schedule.stamps
    longest = math.floor(LONGEST_SECONDS / schedule.tick)
    while first < len(schedule.frames):
        stop = max(int(np.searchsorted(stamps, stamps[first] + longest, "right")) - 1, first + 1)
        path = folder / f"{len(chunks):06}{suffix}"
        chunks.append(Chunk(path, schedule.frames[first:stop], stamps[first : stop + 1].tolist()))
        first = stop
    return chunks


def playlist(chunks: list[Chunk], encoding: Encoding) -> str:
    """For ffmpeg's concat demuxer. Durations come from rounded starts, so that their errors do not add up."""
    clock = 1000 if encoding.container.is_matroska else 1_000_000
    edges = [*(chunk.stamps[0] for chunk in chunks), chunks[-1].stamps[-1]]
    times = np.array([math.floor(edge * encoding.tick * clock + Fraction(1, 2)) for edge in edges])
    entries = zip(chunks, np.diff(times) * (1_000_000 // clock), strict=True)
    return "".join(f"file {chunk.path.name}\nduration {duration}us\n" for chunk, duration in entries)


def read_back(target: str, frames: int, *, decode: bool = False) -> list[Facts]:
    """Checks that the video has all its frames, and returns the file's streams."""
    counting, count = ("-count_frames", "nb_read_frames") if decode else ("-count_packets", "nb_read_packets")
    try:
        streams = ffmpeg.probe(counting, "-show_streams", target)["streams"]
    except ffmpeg.Failed as failure:
        raise Refusal(f"the output could not be written: it does not read back ({failure})") from None
    if (found := int(streams[0].get(count, 0)) if streams else 0) != frames:
        raise Refusal(f"the output could not be written: {found} of {frames} frames read back")
    return streams
