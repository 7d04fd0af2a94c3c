"""What a user would run instead, wired as its own plugin wires it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.stream.plan import FRAME, SETTING, Tap

# Enough for requests that come out of order.
FRAMES_KEPT = 4


def mvtools(clip: vs.VideoNode, factor: int = 2) -> vs.VideoNode:
    mv = vs.core.mv
    levels = mv.Super(clip, pel=2)
    vectors = [mv.Analyse(levels, isb=is_backward, blksize=16, overlap=8) for is_backward in (True, False)]
    return mv.FlowFPS(clip, levels, *vectors, num=factor * clip.fps.numerator, den=clip.fps.denominator)


def rife(clip: vs.VideoNode, factor: int, backend: Backend[Any], size_multiple: int) -> vs.VideoNode:
    """`backend` runs the steps of rife.py. It pays for neither our cut finder nor our large cache of results."""
    rgb = clip.resize.Bicubic(format=vs.RGBS)
    height, width = rgb.height, rgb.width
    # By source frame: its pixels on the back end, and its features.
    encoded: dict[int, tuple[Any, Any]] = {}

    def inputs(number: int, frame: vs.VideoFrame, offset: int) -> Mapping[str, Any]:
        if number not in encoded:
            padded = np.zeros((1, 3, *(side + -side % size_multiple for side in (height, width))), np.float32)
            for plane in range(3):
                padded[0, plane, :height, :width] = frame[plane]
            pixels = backend.upload(padded)
            encoded[number] = pixels, backend.run("encode", {Tap(FRAME, "rgb").name: pixels})["features"]
        pixels, features = encoded[number]
        if len(encoded) > FRAMES_KEPT:
            del encoded[next(iter(encoded))]
        return {Tap(FRAME, "rgb", offset).name: pixels, Tap("encode", "features", offset).name: features}

    def between(n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        first, phase = divmod(n, factor - 1)
        time = {Tap(SETTING, "time").name: backend.constant((phase + 1) / factor)}
        result = backend.run("between", {**inputs(first, f[0], 0), **inputs(first + 1, f[1], 1), **time})
        (planes,), frame = backend.download([result["rgb"]])(), f[0].copy()
        for plane in range(3):
            np.copyto(np.asarray(frame[plane]), planes[0, plane, :height, :width])
        return frame

    # One node makes all new frames, so that VapourSynth asks for one at a time.
    pairs = [vs.core.std.Interleave([side] * (factor - 1)) for side in (rgb, rgb[1:] + rgb[-1])]
    new = pairs[0].std.ModifyFrame(pairs, between).resize.Bicubic(format=clip.format.id, matrix=1)
    return vs.core.std.Interleave([clip, *(new[phase :: factor - 1] for phase in range(factor - 1))])
