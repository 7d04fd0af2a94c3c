"""Filters written as generators, which ask for frames in as many rounds as they need.

Waiting for a frame inside a callback can deadlock. So native/plugin.c resumes a generator once its frames are ready.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import vapoursynth as vs

from vsbin.errors import Refusal

# It yields clips with a frame number for each, no pair twice, and is sent those frames. If one fails, it is closed.
type Coroutine[Result] = Generator[Sequence[tuple[vs.VideoNode, int]], Sequence[vs.VideoFrame], Result]
# VapourSynth's arError.
FAILED = -1


def tiny_clip(length: int) -> vs.VideoNode:
    """For a node whose frames say only that its work is done."""
    return vs.core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=length, keep=True)


def clip_made_by(make: Callable[[int], Coroutine[vs.VideoFrame]], like: vs.VideoNode) -> vs.VideoNode:
    """`like` gives the format, length and rate. Frames are made side by side. A `Refusal` fails its frame alone."""
    waiting: dict[int, Coroutine[vs.VideoFrame]] = {}

    def resume(n: int, request: int, reason: int, frames: Any = None) -> dict[str, Any]:
        coroutine = waiting.pop(request, None) or make(n)
        if reason == FAILED:
            coroutine.close()
            return {}
        try:
            wanted = coroutine.send([frames] if isinstance(frames, vs.VideoFrame) else frames)
        except StopIteration as stop:
            return {"frame": stop.value}
        except Refusal as refusal:
            return {"error": f"Interpolate: {refusal}"}
        waiting[request] = coroutine
        return {"clips": [clip for clip, _ in wanted], "numbers": [number for _, number in wanted]}

    return vs.core.bin.InternalCoroutines(like, resume)
