"""Picks a file's video stream, indexes it, and works out when each frame is shown."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.numbered import numbered_input
from vsbin.jobs.reading import damage, stamps, truncation
from vsbin.jobs.reading.packets import Packets, packets_of
from vsbin.jobs.reading.shapes import canvas_for
from vsbin.jobs.reading.timeline import Seconds, Timeline, even, from_timestamps
from vsbin.jobs.reading.video_file import STREAMS, VideoFile
from vsbin.jobs.request import Request, say

PICTURES_RATE = Fraction(25)
SLOW_TO_INDEX = 200_000_000
ANIMATIONS = ("gif", "apng", "webp_anim", "jpegxl_anim")
# Cameras stretch the last frame by less than this, in seconds, to meet the end of the sound.
LONGEST_FILLER = 0.5


def find_video(request: Request, index_folder: Path) -> tuple[VideoFile, Facts]:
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
    # A thumbnail may come first.
    stream = min(readable, key=lambda stream: stream.get("nb_frames") == "1")
    file = VideoFile(
        name=name,
        first_number=first_number,
        container=facts["format"]["format_name"],
        stream=_with_inner_facts(stream, name),
        track=stream["index"] + (_unlisted_stills(name, facts) if is_avif(facts) else 0),
        index_folder=index_folder,
        frames_kept=224 if request.filter.get("dedup") else 80,
    )
    return file, facts


def _with_inner_facts(stream: Facts, name: str) -> Facts:
    """Captions and the 3D layout may show only in the frames."""
    if stream.get("codec_name") not in ("h264", "hevc", "mpeg2video"):
        return stream
    opening = ["-select_streams", str(stream["index"]), "-skip_frame", "nokey", "-read_intervals", "%+#60"]
    frames = ffmpeg.probe(*opening, "-show_frames", name).get("frames", [])
    kinds = [data.get("side_data_type", "") for frame in frames for data in frame.get("side_data_list", ())]
    layout = {
        key: value for frame in frames[:1] for key, value in frame.get("tags", {}).items() if key == "stereo_mode"
    }
    has_captions = stream.get("closed_captions") or any("Closed Captions" in kind for kind in kinds)
    return stream | {"closed_captions": has_captions, "tags": layout | stream.get("tags", {})}


def is_avif(facts: Facts) -> bool:
    return facts.get("format", {}).get("tags", {}).get("major_brand") == "avis"


def _unlisted_stills(name: str, facts: Facts) -> int:
    """An animated AVIF begins with still pictures, which BestSource counts as streams and ffmpeg 5 does not."""
    return np.size(vs.core.bs.TrackInfo(os.fsencode(name))["tracktype"]) - len(facts["streams"])


def index(request: Request, file: VideoFile, facts: Facts) -> tuple[VideoFile, Timeline, Mapping[int, Packets]]:
    title, log = request.source.name, file.index_folder / "log"
    if not log.exists() and int(facts["format"].get("size", 0)) > SLOW_TO_INDEX:
        say(f"indexing {title}, which decodes all of it once")
    try:
        with damage.decoder_heard(log):
            file.indexed()
        file = replace(file, is_damaged=damage.shows_damage(log))
        file = _without_torn_end(file)
        clip, times = file.indexed()
    except vs.Error as error:
        if "write index" in str(error):
            raise Refusal(f"the index could not be written in {request.output.parent}; is the disk full?") from None
        raise Refusal(f"{title} cannot be decoded, and may be truncated or damaged: {error}") from None

    if pictures := numbered_input(request.source):
        if file.is_damaged or clip.num_frames < len(pictures.unbroken()):
            raise Refusal(f"one of the pictures {title} is truncated or damaged")
        timeline = even(0, request.input_fps or PICTURES_RATE, clip.num_frames)
        packets, keyframes = dict[int, Packets](), 0
    else:
        packets = packets_of(file.name)
        timeline = _timeline(request, file, facts, packets, times, clip.fps)
        keyframes = packets[file.stream["index"]].keyframes
    if (canvas := canvas_for(file, clip, times, timeline, keyframes)) and (canvas.aspects or not clip.width):
        say("the picture's size changes, or its shape; all of it is fitted into the first frame's, with borders")
    if file.is_damaged:
        say(f"{title} is damaged in places, which come out as a player would show them")
    return replace(file, canvas=canvas), timeline, packets


def _without_torn_end(file: VideoFile) -> VideoFile:
    """What is left of a cut file's last frame may decode differently each time, which BestSource refuses."""
    clip, _ = file.indexed()
    try:
        clip.get_frame(clip.num_frames - 1)
    except vs.Error:
        if clip.num_frames == 1:
            raise
        file = replace(file, length=clip.num_frames - 1, is_damaged=True)
    return file


def _timeline(
    request: Request, file: VideoFile, facts: Facts, packets: Mapping[int, Packets], times: Seconds, rate: Fraction
) -> Timeline:
    title, video = request.source.name, packets[file.stream["index"]]
    has_sound = any(stream.get("codec_type") == "audio" for stream in facts["streams"])
    if len(times) == 1 and has_sound and not file.is_damaged:
        raise Refusal(f"{title} has no video, only sound and one still picture")
    named = [file.stream.get(key, "0/0") for key in ("r_frame_rate", "avg_frame_rate")]
    rates = [each for each in (rate, *(Fraction(text) for text in named if not text.endswith("/0"))) if each]
    times = stamps.mended(times, file, video, rates)
    timeline = from_timestamps(times, rates, may_jump=file.container in STREAMS)

    stated = truncation.stated_length(file, facts)
    is_cut_short = truncation.is_cut_short(file, facts, timeline, packets, stated)
    readable = timeline.edges[-1] - max(float(facts["format"].get("start_time", 0)), 0)
    if is_cut_short and (request.end is None or request.end > readable + 1e-6):
        end = f"{math.floor(readable * 100 + 1e-6) / 100:.2f}"
        raise Refusal(
            f"{title} is truncated or damaged: only {end} of its {stated:.2f} seconds can be read; "
            f"pass --end {end} to take those"
        )
    if is_cut_short or file.container in STREAMS:
        return timeline

    last = video.last_duration
    if stated and file.container.startswith(("mov", "avi")):
        # An AVI holds its last picture with empty slots, and an edit list may cut it short.
        is_known = last and file.container != "avi"
        last = min(last, stated - timeline.edges[-2] + timeline.edges[0]) if is_known else stated - timeline.edges[-2]
    if has_sound and last < LONGEST_FILLER:
        return timeline
    return from_timestamps(times, rates, last, loops=file.container in ANIMATIONS or is_avif(facts))
