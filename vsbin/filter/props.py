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


def mark_cut(frame: vs.VideoFrame, name: str, *, is_cut: bool, is_beside_it: bool) -> None:
    """Of the output frames made from one source frame, only the one next to the cut is marked."""
    if is_cut or name in frame.props:
        frame.props[name] = int(is_beside_it and (is_cut or bool(frame.props[name])))
