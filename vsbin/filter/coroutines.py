"""Filters written as generators, which ask for frames in as many rounds as they need.

Waiting for a frame inside a callback can deadlock. So each round is a node of its own, whose inputs are those frames.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import vapoursynth as vs

from vsbin.errors import Refusal

# It yields clips with a frame number for each, and is sent those frames. If one of them fails, it is closed.
type Coroutine[Result] = Generator[Sequence[tuple[vs.VideoNode, int]], Sequence[vs.VideoFrame], Result]


def tiny_clip(length: int) -> vs.VideoNode:
    """For a node whose frames say only that its work is done."""
    return vs.core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=length, keep=True)


def clip_made_by(make: Callable[[int], Coroutine[vs.VideoFrame]], like: vs.VideoNode) -> vs.VideoNode:
    """`like` gives the format, length and rate. Frames are made side by side.

    A `Refusal` is left in the property BinError, which `bin.InternalRaiseErrors` turns into that frame's error.
    """
    rounds = _Rounds(like)
    return vs.core.std.FrameEval(like, lambda n: rounds.after(make(n), None))


class _Rounds:
    def __init__(self, like: vs.VideoNode) -> None:
        self._single, self._tiny = like[0], tiny_clip(1)
        std = vs.core.std
        self._trim, self._evaluate, self._modify = std.Trim, std.FrameEval, std.ModifyFrame

    def after(self, coroutine: Coroutine[vs.VideoFrame], frames: Any) -> vs.VideoNode:
        """A clip of one frame, which is what the coroutine will return once it has been sent `frames`."""
        try:
            wanted = coroutine.send([frames] if isinstance(frames, vs.VideoFrame) else frames)
        except StopIteration as stop:
            frame = stop.value
            return self._modify(self._single, self._tiny, lambda n, f: frame)
        except Refusal as refusal:
            return self._single.std.SetFrameProps(BinError=f"Interpolate: {refusal}")
        inputs = [self._trim(clip, n, n) for clip, n in wanted]
        return self._evaluate(self._single, lambda n, f: self.after(coroutine, f), inputs)
