"""Tells whether a file ends before its header says that it does."""

import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np

from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.packets import Packets
from vsbin.jobs.reading.timeline import Timeline
from vsbin.jobs.reading.video_file import STREAMS, VideoFile

# The header of an AVI covers this many bytes at most. One that was written to a pipe claims as many frames.
AVI_PART = 2**30
SLACK = 0.05
# Where a cut between two packets draws no complaint from ffmpeg.
CUT_QUIETLY = ("avi", "asf", "mxf", "ivf", "rm")


def stated_length(file: VideoFile, facts: Facts) -> float:
    """Of the video, in seconds. 0 if the header does not say."""
    video, start = file.stream, float(file.stream.get("start_time", 0))
    if file.container == "avi":
        slots = int(video.get("nb_frames", 0))
        return float(slots * Fraction(video["time_base"])) if slots < AVI_PART else 0
    if file.container == "asf":
        # ffmpeg withholds it if the file's size is wrong, which it cannot see in a pipe.
        with Path(file.name).open("rb") as stdin:
            video = ffmpeg.probe("-show_streams", "pipe:", stdin=stdin.fileno())["streams"][video["index"]]
        return float(video.get("duration", start)) - start
    if "duration" in video:
        return float(video["duration"])
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", video.get("tags", {}).get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - start
    return float(facts["format"].get("duration", 0))


def is_cut_short(
    file: VideoFile, facts: Facts, timeline: Timeline, packets: Mapping[int, Packets], stated: float
) -> bool:
    """A whole file's video may also end early, under longer sound or a held last picture."""
    frame, size = float(1 / timeline.rate), int(facts["format"].get("size", 0))
    if file.container.startswith("mov") and packets[file.stream["index"]].count < int(file.stream.get("nb_frames", 0)):
        counting = ["-ignore_editlist", "1", "-count_packets", "-select_streams", str(file.stream["index"])]
        (video,) = ffmpeg.probe(*counting, "-show_streams", file.name)["streams"]
        return int(video.get("nb_read_packets", 0)) < int(file.stream["nb_frames"])
    if file.container in STREAMS or (missing := stated - timeline.length) < frame / 2:
        return False
    if file.container == "avi" and size < AVI_PART:
        # ffmpeg shortens the duration by the share of the bytes that is missing.
        return float(file.stream.get("duration", stated)) < stated - 0.001 or (
            file.is_damaged and missing > SLACK + frame
        )
    if file.container == "flv":
        tags = ffmpeg.probe("-flv_full_metadata", "1", "-show_format", file.name)["format"].get("tags", {})
        if (stated_size := tags.get("filesize", "")).isdecimal() and int(stated_size):
            return size < int(stated_size)
    if file.container not in CUT_QUIETLY:
        return file.is_damaged and missing > SLACK + frame
    missing = timeline.edges[0] + stated - max(stream.end for stream in packets.values())
    return bool(missing > (frame / 2 if file.is_damaged else SLACK + np.diff(timeline.edges).max()))
