"""The properties of an output frame. It starts with all those of its source frame."""

from fractions import Fraction

import vapoursynth as vs


def set_duration(frame: vs.VideoFrame, duration: Fraction | None) -> None:
    if duration:
        frame.props["_DurationNum"], frame.props["_DurationDen"] = duration.as_integer_ratio()


def duration_of(frame: vs.VideoFrame) -> Fraction | None:
    numerator, denominator = frame.props.get("_DurationNum"), frame.props.get("_DurationDen")
    if isinstance(numerator, int) and isinstance(denominator, int) and numerator > 0 and denominator > 0:
        return Fraction(numerator, denominator)
    return None


def advance_time(frame: vs.VideoFrame, following: vs.VideoFrame, share: Fraction, nominal: Fraction | None) -> None:
    """Moves `_AbsoluteTime` on by a share of the source frame's duration, which the frame still has."""
    start, end = (each.props.get("_AbsoluteTime") for each in (frame, following))
    if share and isinstance(start, float):
        # The next frame's time may belong to another part of the source, so it comes last.
        duration = duration_of(frame) or nominal or (max(end - start, 0) if isinstance(end, float) else 0)
        frame.props["_AbsoluteTime"] = start + float(share * duration)


def mark_cut(frame: vs.VideoFrame, name: str, *, is_cut: bool, is_beside_it: bool) -> None:
    """Of the output frames made from one source frame, only the one next to the cut is marked."""
    if is_cut or name in frame.props:
        frame.props[name] = int(is_beside_it and (is_cut or bool(frame.props[name])))
