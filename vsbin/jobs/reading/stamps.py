"""Mends the timestamps that BestSource gives, where the container makes them incomplete or wrong."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from vsbin.jobs import ffmpeg
from vsbin.jobs.reading.packets import Packets
from vsbin.jobs.reading.timeline import HELD, ROUNDING, Seconds
from vsbin.jobs.reading.video_file import STREAMS, VideoFile


def mended(stamps: Seconds, file: VideoFile, video: Packets, rates: Sequence[Fraction]) -> Seconds:
    if video.hides_middle:
        return _across_edits(stamps, file, rates[0])
    has_gaps = video.last - video.first > (len(stamps) - 2 + HELD) / max(rates)
    if np.isnan(stamps).any() and has_gaps and file.container not in STREAMS:
        return _from_decoding_times(stamps, file, video)
    return stamps


def _from_decoding_times(stamps: Seconds, file: VideoFile, video: Packets) -> Seconds:
    """AVI and its kin say only when each packet is decoded, so only a decoder can place the dropped frames."""
    picking = ["-threads", "0", "-select_streams", str(file.stream["index"]), file.name]
    frames = ffmpeg.listed("frame", "best_effort_timestamp_time", *picking)
    times = np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in frames][: len(stamps)])
    times = np.pad(times, (0, len(stamps) - len(times)), constant_values=np.nan)
    if np.isnan(stamps).all() and (delay := file.stream.get("has_b_frames", 0)) and not np.isnan(times[:2]).any():
        # The first picture belongs in the first slot, however many more the decoder waits for.
        times -= min(times[0] - video.first, delay * (times[1] - times[0]))
    return np.where(np.isnan(stamps), times, stamps)


def _across_edits(stamps: Seconds, file: VideoFile, rate: Fraction) -> Seconds:
    """After a cut in an edit list, ffmpeg shows reordered frames late, and so past the stream's own end."""
    start, length = float(file.stream.get("start_time", 0)), float(file.stream.get("duration", "inf"))
    if stamps[-1] > start + length - ROUNDING and abs(len(stamps) - length * rate) < 2:
        return stamps[0] + np.arange(len(stamps)) / float(rate)
    return stamps
