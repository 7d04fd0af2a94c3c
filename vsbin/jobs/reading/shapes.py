"""Finds out whether a video's size, format or pixel shape changes on the way."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import vapoursynth as vs

from vsbin.jobs import ffmpeg
from vsbin.jobs.reading.fitting import Canvas
from vsbin.jobs.reading.timeline import FIELD, ROUNDING, Seconds, Timeline
from vsbin.jobs.reading.video_file import VideoFile

# These state their pixel shape anew at each keyframe. BestSource passes on only the first.
FIT_FOR_MPEGTS = ("h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4")
RESTATES_SHAPE = (*FIT_FOR_MPEGTS, "dvvideo", "vc1")
# Seconds added to each timestamp, since a transport stream would shift those below 0.
NEVER_NEGATIVE = 1000
# Without the flag, ffmpeg 5 loses the frame that it is holding back when the shape changes.
KEYFRAMES = ("-skip_frame", "nokey", "-flags", "low_delay")


def canvas_for(
    file: VideoFile, clip: vs.VideoNode, stamps: Seconds, timeline: Timeline, keyframes: int
) -> Canvas | None:
    """None if every frame is alike."""
    aspects: dict[int, Fraction] = {}
    if keyframes > 1 and file.stream.get("codec_name") in RESTATES_SHAPE:
        is_varied = len({aspect for _, aspect in _aspects(file, *KEYFRAMES)}) > 1
        if not (np.abs(timeline.edges[:-1] - stamps) > FIELD).any():
            # It has the times that the file leaves out, and its clock is the file's throughout.
            stamps = np.where(np.isnan(stamps), timeline.edges[:-1], stamps)
        aspects = dict(_changes(file, stamps)) if is_varied else {}
    if clip.width and clip.format.color_family != vs.UNDEFINED and not aspects:
        return None
    first = clip.get_frame(0)
    # An optimiser may store one picture of many as grey, or without its alpha.
    frames = clip.frames() if clip.format.color_family == vs.UNDEFINED else [first]
    formats, alphas = zip(*((frame.format, "_Alpha" in frame.props) for frame in frames), strict=True)
    richest = max(formats, key=lambda each: (each.num_planes, each.bits_per_sample))
    matrix = first.props.get("_Matrix") if first.format.color_family == richest.color_family == vs.YUV else None
    return Canvas(
        width=first.width + -first.width % (1 << richest.subsampling_w),
        height=first.height + -first.height % (1 << richest.subsampling_h),
        format_id=richest.id,
        matrix=None if matrix is None else int(matrix),
        has_alpha=any(alphas),
        aspects=aspects,
    )


def _changes(file: VideoFile, stamps: Seconds) -> Iterator[tuple[int, Fraction]]:
    """The first frame of each pixel shape."""
    previous = None
    for number, (time, aspect) in enumerate(_aspects(file)):
        if aspect != previous:
            # The two decoders may skip other frames, and a clock that restarts has each time twice.
            matches = np.flatnonzero(np.abs(stamps - time) < ROUNDING).tolist() or [number]
            yield min(matches, key=lambda match: abs(match - number)) if previous else 0, aspect
        previous = aspect


def _aspects(file: VideoFile, *options: str) -> Iterator[tuple[float, Fraction]]:
    """Each frame's time and pixel shape."""
    entries, decoding = "best_effort_timestamp_time,sample_aspect_ratio", ["-threads", "0", *options]
    index, offset = file.stream["index"], 0
    if file.container.startswith(("mov", "matroska")) and file.stream["codec_name"] in FIT_FOR_MPEGTS:
        # ffprobe would give the container's one shape for every frame, so the video is moved to one that has none.
        offset = NEVER_NEGATIVE
        moving = ["-copyts", "-i", file.name, "-map", f"0:{index}", "-c", "copy", "-output_ts_offset", str(offset)]
        feeder = [*moving, "-mpegts_copyts", "1", "-f", "mpegts", "-"]
        frames = ffmpeg.listed("frame", entries, *decoding, "-f", "mpegts", "pipe:", feeder=feeder)
    else:
        frames = ffmpeg.listed("frame", entries, *decoding, "-select_streams", str(index), file.name)
    for frame in frames:
        aspect = Fraction(frame.get("sample_aspect_ratio", "1").replace(":", "/")) or Fraction(1)
        yield float(frame.get("best_effort_timestamp_time", "nan")) - offset, aspect
