"""Reads and writes the properties that say when a frame is shown."""

from fractions import Fraction

import vapoursynth as vs

# The properties hold 64 bits, and a sum of many odd durations could outgrow them.
FINEST_DURATION = 10**12


def duration_of(frame: vs.VideoFrame) -> Fraction | None:
    numerator, denominator = frame.props.get("_DurationNum"), frame.props.get("_DurationDen")
    if isinstance(numerator, int) and isinstance(denominator, int) and numerator > 0 and denominator > 0:
        return Fraction(numerator, denominator)
    return None


def set_duration(frame: vs.VideoFrame, duration: Fraction | None) -> None:
    if duration:
        ratio = duration.limit_denominator(FINEST_DURATION).as_integer_ratio()
        frame.props["_DurationNum"], frame.props["_DurationDen"] = ratio


def absolute_time(frame: vs.VideoFrame) -> float | None:
    time = frame.props.get("_AbsoluteTime")
    return time if isinstance(time, float) else None
