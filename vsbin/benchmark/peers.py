"""What a user would run instead, wired as its own plugin wires it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.stream.plan import Plan
from vsbin.stream.stream import Request, Stream

# Enough for requests that come out of order: four frames, each of three colours and four features.
KEPT_PLANES = 4 * 7


def mvtools(clip: vs.VideoNode) -> vs.VideoNode:
    mv = vs.core.mv
    levels = mv.Super(clip, pel=2)
    vectors = [mv.Analyse(levels, isb=is_backward, blksize=16, overlap=8) for is_backward in (True, False)]
    return mv.FlowFPS(clip, levels, *vectors, num=2 * clip.fps.numerator, den=clip.fps.denominator)


def doubled_in_rgb(clip: vs.VideoNode, plan: Plan, backend: Backend[Any]) -> vs.VideoNode:
    """For a plan from `rgb` to `rgb`. It pays for neither our cut finder nor our large cache of results."""
    rgb = clip.resize.Bicubic(format=vs.RGBS)
    height, width = rgb.height, rgb.width
    stream = Stream(plan, backend, budget=KEPT_PLANES * height * width * 4)

    def middle(n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        def read_frame(step: str, number: int) -> dict[str, Any]:
            padded = np.zeros((1, 3, *(side + -side % plan.size_multiple for side in (height, width))), np.float32)
            for plane in range(3):
                padded[0, plane, :height, :width] = f[number - n][plane]
            return {"rgb": backend.upload(padded)}

        request = Request(shot=range(rgb.num_frames), place=n, read_frame=read_frame, settings={})
        (planes,) = backend.download([stream.result(plan.between, n, request)["rgb"]])()
        stream.trim(request)
        frame = f[0].copy()
        for plane in range(3):
            np.copyto(np.asarray(frame[plane]), planes[0, plane, :height, :width])
        return frame

    new = rgb.std.ModifyFrame([rgb, rgb[1:] + rgb[-1]], middle).resize.Bicubic(format=clip.format.id, matrix=1)
    return vs.core.std.Interleave([clip, new])
