"""Reads and writes a frame's planes. They travel in their own type, and are converted where the model runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.stream.source import PLANES, Coding

# The weights of red and blue in luma, by _Matrix.
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
LUMA_WEIGHTS = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020, 10: BT2020}
FAMILIES = {vs.YUV: "yuv", vs.RGB: "rgb", vs.GRAY: "grey"}
# In multiples of white. HDR reaches 100, and anything past this is a broken sample.
BRIGHTEST = 1000
# Ordinary video goes this far above white.
SUPER_WHITE = 1.1

# For each plane, how far its samples go below and above the legal range, as shares of that range.
type Margins = dict[str, tuple[float, float]]


def coding_of(kind: vs.VideoFormat, transfer: Any = None, *, is_exposed: bool = False) -> Coding:
    """With no alpha. `transfer` is a frame's _Transfer."""
    floats = "linear" if transfer == vs.TRANSFER_LINEAR else "float"
    display = "pq" if transfer == vs.TRANSFER_ST2084 else "hlg" if transfer == vs.TRANSFER_ARIB_B67 else "sdr"
    light = "integer" if kind.sample_type == vs.INTEGER else floats
    return Coding(FAMILIES[kind.color_family], light, display=display if is_exposed else "")


def frame_coding(frame: vs.VideoFrame, *, is_exposed: bool = False) -> Coding:
    coding = coding_of(frame.format, frame.props.get("_Transfer"), is_exposed=is_exposed)
    return coding._replace(alpha=coding_of(alpha.format).light) if (alpha := alpha_of(frame)) else coding


def alpha_of(frame: vs.VideoFrame) -> vs.VideoFrame | None:
    alpha = frame.props.get("_Alpha")
    return alpha if isinstance(alpha, vs.VideoFrame) else None


def samples_of(frame: vs.VideoFrame) -> dict[str, NDArray[Any]]:
    """Its planes and any alpha, by their names."""
    planes = {name: np.asarray(plane) for name, plane in zip(PLANES, frame, strict=False)}
    return planes | {"alpha": np.asarray(alpha[0])} if (alpha := alpha_of(frame)) else planes


def scales_of(frame: vs.VideoFrame) -> dict[str, tuple[int, int]]:
    """For each of those, the code of black or of no colour, and the span of legal codes."""
    kind = frame.format
    luma = chroma = 0, _top(kind)
    if kind.sample_type == vs.INTEGER:
        step = 1 << (kind.bits_per_sample - 8)
        limited = (16 * step, 219 * step), (128 * step, 224 * step)
        luma, chroma = (luma, (128 * step, _top(kind))) if _is_full_range(frame) else limited
    planes = [luma, *[chroma if kind.color_family == vs.YUV else luma] * (kind.num_planes - 1)]
    scales = dict(zip(PLANES, planes, strict=False))
    return scales | {"alpha": (0, _top(alpha.format))} if (alpha := alpha_of(frame)) else scales


def _top(kind: vs.VideoFormat) -> int:
    return 1 if kind.sample_type == vs.FLOAT else (1 << kind.bits_per_sample) - 1


def frame_bytes(clip: vs.VideoNode) -> int:
    kind = clip.format
    planes = 1 + (kind.num_planes - 1) / (1 << (kind.subsampling_w + kind.subsampling_h))
    return round(clip.width * clip.height * kind.bytes_per_sample * planes)


def margins_of(frame: vs.VideoFrame) -> Margins:
    """Sharpening must not overshoot the legal range, but what the source has outside it stays."""
    coding, scales, margins = coding_of(frame.format), scales_of(frame), {}
    for name, plane in samples_of(frame).items():
        zero, span = scales[name]
        least = zero - span / 2 if coding.is_chroma(name) else zero
        # Full-range chroma ends half a code past the last one.
        most = min(least + span, _top(frame.format)) if coding.is_chroma(name) else least + span
        # These keep a NaN, since it comes first.
        low, high = min(float(plane.min()), least), max(float(plane.max()), most)
        margins[name] = (least - low) / span, (high - least) / span - 1
    return margins


def widest(margins: Sequence[Margins]) -> Margins:
    return {name: (max(m[name][0] for m in margins), max(m[name][1] for m in margins)) for name in margins[0]}


def is_sound(margins: Margins) -> bool:
    """Whether the frame holds only numbers that could be light."""
    return all(below <= BRIGHTEST and above < BRIGHTEST for below, above in margins.values())


def gain_of(frame: vs.VideoFrame) -> float:
    """1, unless much of a float picture lies above white. A power of two, so that it seldom changes."""
    if frame.format.sample_type == vs.INTEGER:
        return 1
    plane = np.asarray(frame[1 if frame.format.color_family == vs.RGB else 0])
    usual, bright = np.quantile(plane[:: math.ceil(frame.height / 24), :: math.ceil(frame.width / 24)], (0.5, 0.98))
    # A bright window must not push the room into the dark.
    level = min(float(bright), 4 * float(usual))
    return 2.0 ** math.ceil(math.log2(level)) if level > SUPER_WHITE else 1


def filled(source: vs.VideoFrame, planes: Sequence[NDArray[Any]]) -> vs.VideoFrame:
    """A frame like the source, from planes of (1, 1, height, width) that may be padded. Any alpha is the last."""
    # A copy of the source would copy its planes too, as soon as they were written to.
    frame = vs.core.create_video_frame(source.format, source.width, source.height)
    frame.props = source.props
    for own, plane in zip(map(np.asarray, frame), planes, strict=False):
        np.copyto(own, plane[0, 0, : own.shape[0], : own.shape[1]], casting="unsafe")
    if alpha := alpha_of(source):
        frame.props["_Alpha"] = filled(alpha, planes[-1:])
    return frame


def luma_weights(frame: vs.VideoFrame) -> tuple[float, float]:
    """Only a model that works in RGB needs them, and a wrong guess still round-trips exactly."""
    if frame.format.color_family == vs.RGB:
        return BT601
    # mpv calls the matrix _ColorSpace.
    tag = frame.props.get("_Matrix", frame.props.get("_ColorSpace"))
    guess = BT709 if frame.height > 576 or frame.width > 1024 else BT601
    return LUMA_WEIGHTS.get(tag, guess) if isinstance(tag, int) else guess


def _is_full_range(frame: vs.VideoFrame) -> bool:
    if "_Range" in frame.props:
        return frame.props["_Range"] == 1
    return frame.format.color_family == vs.RGB
