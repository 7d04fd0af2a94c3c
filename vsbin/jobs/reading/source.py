"""Examines the input once, and leaves what any machine needs to open it again."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.filter.options import check_clip
from vsbin.filter.props import duration_of
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.numbered import numbered_input
from vsbin.jobs.reading import damage, script
from vsbin.jobs.reading.timeline import Timeline, even, from_timestamps
from vsbin.jobs.reading.video_file import VideoFile
from vsbin.jobs.request import Request, say

# Formats that may begin and end anywhere, and whose clock may jump.
STREAMS = ("mpegts", "mpeg")
PICTURES_RATE = Fraction(25)
SLOW_TO_INDEX = 200_000_000


@dataclass(frozen=True, kw_only=True)
class Source:
    path: Path
    file: VideoFile | None  # None for a script
    is_transparent: bool

    def clip(self) -> vs.VideoNode:
        return self.tidied(self.file.clip() if self.file else script.evaluate(self.path)[0])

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

    @property
    def start_time(self) -> float:
        """Where the file's own clock stands at its beginning."""
        return float(self.facts.get("format", {}).get("start_time", 0))


def examine(request: Request, index_folder: Path) -> Examined:
    if request.source.suffix.lower() == ".vpy":
        return _examine_script(request.source)
    file, facts = _find_video(request, index_folder)
    file, timeline = _index(request, file, facts)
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
    )


def with_repeated_fields(found: Examined) -> Examined:
    """A disc may mix film whose fields are flagged to repeat with film whose repeats are stored. This stores all."""
    assert found.source.file
    source = replace(found.source, file=replace(found.source.file, repeats_fields=True))
    clip, (start, end) = source.clip(), found.timeline.edges[[0, -1]]
    stamps = np.linspace(start, end, clip.num_frames, endpoint=False)
    is_unbroken = abs(end - start - clip.num_frames / clip.fps) < 1 / clip.fps
    timeline = even(start, clip.fps, clip.num_frames) if is_unbroken else from_timestamps(stamps, [clip.fps])
    return replace(found, source=source, clip=clip, timeline=timeline, size=(clip.width, clip.height))


def _examine_script(path: Path) -> Examined:
    clip, other_outputs = script.evaluate(path)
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
    )


def _find_video(request: Request, index_folder: Path) -> tuple[VideoFile, Facts]:
    pictures = numbered_input(request.source)
    first_number = pictures.unbroken().start if pictures else None
    name, title = pictures.for_ffmpeg if pictures else str(request.source), request.source.name
    numbering = ["-start_number", str(first_number)] if pictures else []
    try:
        facts = ffmpeg.probe("-show_streams", "-show_format", "-show_chapters", *numbering, name)
    except ffmpeg.Failed as failure:
        reason = str(failure).removeprefix(f"{name}: ")
        raise Refusal(f"{title} is truncated or damaged, or is not a video that ffmpeg can read: {reason}") from None
    videos = [stream for stream in facts["streams"] if stream.get("codec_type") == "video"]
    moving = [stream for stream in videos if not stream["disposition"]["attached_pic"]]
    if not moving:
        raise Refusal(f"{title} has no video{', only cover art' if videos else ''}")
    if not (readable := [stream for stream in moving if stream.get("width") and "pix_fmt" in stream]):
        raise Refusal(f"{title} is truncated or damaged, or is not a video that ffmpeg can decode")
    file = VideoFile(
        name=name,
        first_number=first_number,
        container=facts["format"]["format_name"],
        # A thumbnail may come first.
        stream=min(readable, key=lambda stream: stream.get("nb_frames") == "1"),
        index_folder=index_folder,
        frames_kept=224 if request.filter.get("dedup") else 80,
    )
    return file, facts


def _index(request: Request, file: VideoFile, facts: Facts) -> tuple[VideoFile, Timeline]:
    title, log = request.source.name, file.index_folder / "log"
    if not log.exists() and int(facts["format"].get("size", 0)) > SLOW_TO_INDEX:
        say(f"indexing {title}, which decodes all of it once")
    try:
        with damage.decoder_heard(log):
            file.indexed()
        file = replace(file, is_damaged=damage.shows_damage(log))
        clip, stamps = file.indexed()
        last_duration = duration_of(clip.get_frame(clip.num_frames - 1)) or 0
    except vs.Error as error:
        raise Refusal(f"{title} cannot be decoded, and may be truncated or damaged: {error}") from None

    if pictures := numbered_input(request.source):
        if file.is_damaged or clip.num_frames < len(pictures.unbroken()):
            raise Refusal(f"one of the pictures {title} is truncated or damaged")
        return file, even(0, request.input_fps or PICTURES_RATE, clip.num_frames)
    if not clip.width:
        say("the picture's size changes, so all of it is scaled to the first frame's")
    stated = [file.stream.get(key, "0/0") for key in ("r_frame_rate", "avg_frame_rate")]
    rates = [rate for rate in (clip.fps, *(Fraction(text) for text in stated if not text.endswith("/0"))) if rate]
    timeline = from_timestamps(stamps, rates, float(last_duration), may_jump=file.container in STREAMS)
    _check_whole(request, file, facts, timeline)
    return file, timeline


def _check_whole(request: Request, file: VideoFile, facts: Facts, timeline: Timeline) -> None:
    title, length = request.source.name, timeline.edges[-1] - timeline.edges[0]
    has_sound = any(stream.get("codec_type") == "audio" for stream in facts["streams"])
    if len(timeline) == 1 and has_sound and not file.is_damaged:
        raise Refusal(f"{title} has no video, only sound and one still picture")
    if not file.is_damaged:
        return
    stated, readable = damage.stated_duration(facts, file.stream), np.floor(length * 100) / 100
    is_cut_short = file.container not in STREAMS and stated - length > 0.05 + 1 / timeline.rate
    if is_cut_short and (request.end is None or request.end > length):
        raise Refusal(
            f"{title} is truncated or damaged: only {readable:g} of its {stated:.2f} seconds can be read; "
            f"pass --end {readable:g} to take those"
        )
    say(f"{title} is damaged in places, which come out as a player would show them")


def _is_transparent(frame: vs.VideoFrame) -> bool:
    alpha = frame.props.get("_Alpha")
    if not isinstance(alpha, vs.VideoFrame):
        return False
    # An opaque 8-bit value may have been widened by shifting.
    opaque = 1 if alpha.format.sample_type == vs.FLOAT else 255 << (alpha.format.bits_per_sample - 8)
    return bool(np.min(alpha[0]) < opaque)
