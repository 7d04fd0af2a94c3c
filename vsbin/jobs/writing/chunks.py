"""The video in pieces of at most ten seconds. A piece takes its name only once it is whole and checked."""

import json
import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.files import DRAFT_PREFIX, flush, written_whole
from vsbin.jobs import ffmpeg
from vsbin.jobs.contents import checksum
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.job import Work
from vsbin.jobs.reading.frame_sums import Summary
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing import icc
from vsbin.jobs.writing.encoding import Encoding, in_folder
from vsbin.stream.plan import SHUTTER_ANGLE

LONGEST_SECONDS = 10


class Record(NamedTuple):
    """How a chunk was made."""

    script: Summary | None  # the frames that a script had given by then
    angles: dict[int, int]  # how many frames were made from each shutter angle, in whole degrees


@dataclass(frozen=True)
class Chunk:
    path: Path  # a video, or a folder of pictures numbered from 1
    frames: range  # of the filter's
    stamps: list[int]  # each frame's start, then the end
    names: Sequence[Path] = ()  # those that its pictures take in the end

    def encode(self, work: Work, progress: Callable[[], object] = lambda: None) -> None:
        is_pictures, angles = work.encoding.container.is_pictures, Counter[int]()

        def written(frame: vs.VideoFrame) -> None:
            angles[round(frame.props[SHUTTER_ANGLE])] += 1
            progress()

        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=DRAFT_PREFIX) as scratch:
            draft = replace(self, path=Path(scratch, self.path.name))
            target = str(draft.path)
            if is_pictures:
                draft.path.mkdir()
                target = in_folder(draft.path, f"%d{draft.path.suffix}")
            try:
                work.encoding.write(work.clip[self.frames.start : self.frames.stop], self.stamps, target, written)
            except ffmpeg.Failed as failure:
                raise Refusal(f"the encode failed: {failure}") from None
            if profile := work.encoding.icc_profile:
                for picture in draft.path.iterdir():
                    icc.embed(profile, picture)
            read_back(target, len(self.frames), decode=is_pictures)
            for file in draft.files():
                flush(file)
            with written_whole(self._record_for(draft.files())) as record:
                record.write_text(json.dumps(Record(work.sums.summary() if work.sums else None, angles)))
            # A worker that was given up for lost may have finished it meanwhile.
            if not self.path.exists():
                draft.path.replace(self.path)

    def files(self) -> list[Path]:
        """Its pictures count wherever they are by now."""
        own = (self.path / f"{number}{self.path.suffix}" for number in range(1, len(self.names) + 1))
        return [path if path.exists() else name for name, path in zip(self.names, own, strict=True)] or [self.path]

    def record(self) -> Record | None:
        """None if the chunk is missing or damaged."""
        try:
            script, angles = json.loads(self._record_for(self.files()).read_text())
            return Record(script and Summary(*script), {int(angle): count for angle, count in angles.items()})
        except (OSError, ValueError, TypeError):
            return None

    def discard(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        self.path.unlink(missing_ok=True)

    def _record_for(self, files: list[Path]) -> Path:
        """It is named by the chunk's checksum, so two workers that make one chunk cannot mix up their records."""
        return self.path.with_name(f"record-{self.path.stem}-{checksum(files)[:16]}.json")


def split(schedule: Schedule, folder: Path, suffix: str, names: Sequence[Path] = ()) -> list[Chunk]:
    chunks, first, stamps = list[Chunk](), 0, schedule.stamps
    longest = math.floor(LONGEST_SECONDS / schedule.tick)
    while first < len(schedule.frames):
        stop = max(int(np.searchsorted(stamps, stamps[first] + longest, "right")) - 1, first + 1)
        path = folder / f"{len(chunks):06}{suffix}"
        chunks.append(Chunk(path, schedule.frames[first:stop], stamps[first : stop + 1].tolist(), names[first:stop]))
        first = stop
    return chunks


def playlist(chunks: list[Chunk], encoding: Encoding) -> str:
    """For ffmpeg's concat demuxer. Durations come from rounded starts, so that their errors do not add up."""
    edges = [*(chunk.stamps[0] for chunk in chunks), chunks[-1].stamps[-1]]
    entries = zip(chunks, np.diff(list(map(encoding.rounded, edges))), strict=True)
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
