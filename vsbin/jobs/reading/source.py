"""Examines the input once, and leaves what any machine needs to open it again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin.filter.options import check_clip
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading import indexing, script
from vsbin.jobs.reading.packets import Packets
from vsbin.jobs.reading.timeline import FIELD, Timeline, even, from_timestamps
from vsbin.jobs.reading.video_file import VideoFile
from vsbin.jobs.request import Request, say


@dataclass(frozen=True, kw_only=True)
class Source:
    path: Path
    file: VideoFile | None  # None for a script
    is_transparent: bool

    def clip(self) -> vs.VideoNode:
        return self.tidied(self.file.clip() if self.file else script.evaluate(self.path).clip)

    def tidied(self, clip: vs.VideoNode) -> vs.VideoNode:
        if self.file and (aspect := self.file.pixel_aspect):
            clip = clip.std.SetFrameProps(_SARNum=aspect.numerator, _SARDen=aspect.denominator)
        # An opaque alpha plane would double the work for nothing.
        return clip if self.is_transparent else clip.std.RemoveFrameProps("_Alpha")


@dataclass(frozen=True, kw_only=True)
class Examined:
    source: Source
    clip: vs.VideoNode
    timeline: Timeline
    size: tuple[int, int]
    has_alpha_plane: bool
    facts: Facts  # ffprobe's; with no streams for a script
    packets: Mapping[int, Packets] = field(default_factory=dict)
    script_files: Collection[Path] = ()

    @property
    def start_time(self) -> float:
        """Where the file's own clock stands at its beginning."""
        return float(self.facts.get("format", {}).get("start_time", 0))


def examine(request: Request, index_folder: Path) -> Examined:
    if request.source.suffix.lower() == ".vpy":
        return _examine_script(request.source)
    file, facts = indexing.find_video(request, index_folder)
    file, timeline, packets = indexing.index(request, file, facts)
    clip = file.clip()
    check_clip(clip)
    has_alpha_plane = "_Alpha" in clip.get_frame(0).props
    is_transparent = has_alpha_plane and any(map(_is_transparent, clip.frames()))
    source = Source(path=request.source, file=file, is_transparent=is_transparent)
    return Examined(
        source=source,
        clip=source.tidied(clip),
        timeline=timeline,
        size=file.size(clip),
        has_alpha_plane=has_alpha_plane,
        facts=facts,
        packets=packets,
    )


def with_repeated_fields(found: Examined) -> Examined:
    """A disc may mix film whose fields are flagged to repeat with film whose repeats are stored. This stores all."""
    assert found.source.file
    file = replace(found.source.file, repeats_fields=True)
    clip, (start, end) = file.clip(), found.timeline.edges[[0, -1]]
    stamps = np.linspace(start, end, clip.num_frames, endpoint=False)
    is_unbroken = abs(end - start - clip.num_frames / clip.fps) < 1 / clip.fps
    timeline = even(start, clip.fps, clip.num_frames) if is_unbroken else from_timestamps(stamps, [clip.fps])
    if file.canvas:
        moved = {
            int(np.searchsorted(timeline.edges, found.timeline.edges[n] - FIELD / 2)): aspect
            for n, aspect in file.canvas.aspects.items()
        }
        file = replace(file, canvas=replace(file.canvas, aspects=moved))
    source = replace(found.source, file=file)
    return replace(found, source=source, clip=source.clip(), timeline=timeline, size=(clip.width, clip.height))


def _examine_script(path: Path) -> Examined:
    clip, other_outputs, files = script.evaluate(path)
    if other_outputs:
        say("only the script's output 0 is used")
    has_alpha = "_Alpha" in clip.get_frame(0).props
    return Examined(
        source=Source(path=path, file=None, is_transparent=has_alpha),
        clip=clip,
        timeline=script.timeline_of(clip),
        size=(clip.width, clip.height),
        has_alpha_plane=has_alpha,
        facts={"streams": []},
        script_files=files,
    )


def _is_transparent(frame: vs.VideoFrame) -> bool:
    alpha = frame.props.get("_Alpha")
    if not isinstance(alpha, vs.VideoFrame):
        return False
    # An opaque 8-bit value may have been widened by shifting.
    opaque = 1 if alpha.format.sample_type == vs.FLOAT else 255 << (alpha.format.bits_per_sample - 8)
    return bool(np.min(alpha[0]) < opaque)
