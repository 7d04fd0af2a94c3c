"""Makes one output frame from the source frames around it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.errors import Refusal
from vsbin.filter.cuts import CutFinder, Frames
from vsbin.filter.options import Options
from vsbin.filter.planes import read_picture, write_picture
from vsbin.filter.props import duration_of, mark_cut, set_duration
from vsbin.filter.timing import Timing
from vsbin.stream.plan import FRAME, PICTURE, Plan
from vsbin.stream.stream import Request, Stream

MOST_CACHED_FRAMES = 32


class Renderer:
    """A ModifyFrame callback. VapourSynth calls it for one frame at a time, in any order."""

    def __init__(self, plan: Plan, backend: Backend[Any], options: Options, timing: Timing, threads: int) -> None:
        self._plan, self._backend, self._options, self._timing = plan, backend, options, timing
        self._reach = plan.window
        # Judging a cut takes one more frame on each side.
        self.offsets = range(self._reach.start - 1, self._reach.stop + 1)
        self._cuts = CutFinder(options.scene_threshold)
        # Playing forward, requests arrive out of order by up to one for each thread.
        capacity = min(len(self._reach) + 1 + int(threads / timing.ratio), MOST_CACHED_FRAMES)
        self._colour, self._alpha = (Stream(plan, backend.run, backend.constant, capacity) for _ in range(2))

    def __call__(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        try:
            return self._render(n, f)
        except Refusal as refusal:
            # The native plugin turns this into the frame's error.
            failed = f[0].copy()
            failed.props["BinError"] = f"Interpolate: {refusal}"
            return failed

    def _render(self, n: int, window: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        index, time = self._timing.position(n)
        numbered = zip((index + offset for offset in self.offsets), window, strict=True)
        frames = {number: frame for number, frame in numbered if 0 <= number < self._timing.source_length}
        source = frames[index]
        if source.props.get("_FieldBased"):
            raise Refusal(
                f"frame {index} is interlaced; deinterlace the clip, or use std.SetFieldBased(0) if it is not"
            )
        shot = self._cuts.shot_around(index, self._reach, frames)

        result = self._picture(self._colour, frames, shot, index, time)
        alphas = {
            number: alpha for number in shot if isinstance(alpha := frames[number].props.get("_Alpha"), vs.VideoFrame)
        }
        if len(alphas) == len(shot):
            result.props["_Alpha"] = self._picture(self._alpha, alphas, shot, index, time)

        set_duration(result, self._timing.duration(duration_of(source)))
        is_first, is_last = (self._timing.position(n + side)[0] != index for side in (-1, 1))
        mark_cut(result, "_SceneChangePrev", is_cut=index - 1 in frames and index == shot[0], is_beside_it=is_first)
        mark_cut(result, "_SceneChangeNext", is_cut=index + 1 in frames and index == shot[-1], is_beside_it=is_last)
        return result

    def _picture(self, stream: Stream[Any], frames: Frames, shot: range, index: int, time: Fraction) -> vs.VideoFrame:
        # The last frame of a shot is held, since there is nothing to move toward.
        is_between = time > 0 and index < shot[-1]
        step = self._plan.between if is_between else self._plan.at_source
        if step == FRAME or len(shot) == 1:
            return frames[index].copy()

        def read_frame(number: int) -> dict[str, Any]:
            picture = read_picture(frames[number], self._plan.size_multiple)
            return {name: self._backend.upload(array) for name, array in picture.items()}

        settings = {"time": float(time), "shutter": (self._options.shutter or 0) / 360}
        result = stream.result(step, index, Request(shot=shot, read_frame=read_frame, settings=settings))
        luma, chroma = (self._backend.download(result[name]) for name in PICTURE)
        return write_picture(luma, chroma, [frames[index], frames[index + is_between]])
