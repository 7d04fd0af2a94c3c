"""Makes one output frame from the source frames around it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend, Fetch
from vsbin.errors import Refusal
from vsbin.filter.cuts import CutFinder, Frames
from vsbin.filter.options import Options
from vsbin.filter.planes import filled, read_picture, write_picture
from vsbin.filter.props import duration_of, mark_cut, set_duration
from vsbin.filter.timing import Timing
from vsbin.stream.plan import FRAME, Plan
from vsbin.stream.stream import Request, Stream


@dataclass(frozen=True)
class Started:
    """A frame whose work is queued. None stands for the source's own picture."""

    shot: range
    colour: Fetch | None
    alpha: Fetch | None


class Renderer:
    """Two ModifyFrame callbacks, so that a GPU starts on one frame while another is being fetched.

    VapourSynth calls each for one frame at a time, in any order.
    """

    def __init__(self, plan: Plan, backend: Backend[Any], options: Options, timing: Timing) -> None:
        self._plan, self._backend, self._options, self._timing = plan, backend, options, timing
        self._reach = plan.window
        # Judging a cut takes one more frame on each side.
        self._offsets = range(self._reach.start - 1, self._reach.stop + 1)
        self._cuts = CutFinder(options.scene_threshold)
        self._stream = Stream(plan, backend)
        self._started: dict[int, Started | str] = {}
        self._starting = threading.Lock()

    def applied_to(self, clip: vs.VideoNode) -> vs.VideoNode:
        # Neighbours are declared as inputs, because asking for a frame inside a callback can deadlock.
        neighbours = [self._timing.source_frames(clip, offset) for offset in self._offsets]
        blank = self._timing.blank_output(clip)
        started = vs.core.std.ModifyFrame(blank, neighbours, self._begin)
        return vs.core.bin.InternalRaiseErrors(vs.core.std.ModifyFrame(blank, [*neighbours, started], self._finish))

    def _begin(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        self._started[n] = self._start(n, f)
        return f[0]

    def _finish(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        index, window = self._timing.position(n)[0], f[:-1]
        source = window[self._offsets.index(0)]
        # VapourSynth skips `_begin` when it has that frame cached.
        started = self._started.pop(n, None) or self._start(n, window)
        if isinstance(started, str):
            # The native plugin turns this into the frame's error.
            failed = source.copy()
            failed.props["BinError"] = f"Interpolate: {started}"
            return failed

        result = filled(source, started.colour)
        if started.alpha and isinstance(alpha := source.props["_Alpha"], vs.VideoFrame):
            result.props["_Alpha"] = filled(alpha, started.alpha)
        set_duration(result, self._timing.duration(duration_of(source)))
        is_first, is_last = (self._timing.position(n + side)[0] != index for side in (-1, 1))
        mark_cut(result, "_SceneChangePrev", is_cut=0 < index == started.shot[0], is_beside_it=is_first)
        is_cut = self._timing.source_length - 1 > index == started.shot[-1]
        mark_cut(result, "_SceneChangeNext", is_cut=is_cut, is_beside_it=is_last)
        return result

    def _start(self, n: int, window: Sequence[vs.VideoFrame]) -> Started | str:
        """Or why it cannot."""
        index, time = self._timing.position(n)
        numbered = zip((index + offset for offset in self._offsets), window, strict=True)
        frames = {number: frame for number, frame in numbered if 0 <= number < self._timing.source_length}
        if frames[index].props.get("_FieldBased"):
            return f"frame {index} is interlaced; deinterlace the clip, or use std.SetFieldBased(0) if it is not"
        try:
            with self._starting:
                shot = self._cuts.shot_around(index, self._reach, frames)
                colour = self._picture("colour", frames, shot, index, time)
                alphas = {k: alpha for k in shot if isinstance(alpha := frames[k].props.get("_Alpha"), vs.VideoFrame)}
                has_alpha = len(alphas) == len(shot)
                return Started(shot, colour, self._picture("alpha", alphas, shot, index, time) if has_alpha else None)
        except Refusal as refusal:
            return str(refusal)
        except Exception as error:
            if not self._backend.is_out_of_memory(error):
                raise
            return 'the device is out of memory; close other programs that use it, scale down, or use model="fast"'

    def _picture(self, layer: str, frames: Frames, shot: range, index: int, time: Fraction) -> Fetch | None:
        def read_frame(step: str, number: int) -> dict[str, Any]:
            return read_picture(self._backend, frames[number], self._plan, step)

        settings = {"time": float(time), "shutter": (self._options.shutter or 0) / 360}
        request, place = Request(shot=shot, read_frame=read_frame, settings=settings, layer=layer), shot.index(index)
        # The last frame of a shot is held, since there is nothing to move toward.
        is_between = time > 0 and index < shot[-1]
        if len(shot) == 1:
            return None
        try:
            step = self._stream.chosen(self._plan.between if is_between else self._plan.at_source, place, request)
            if step == FRAME:
                return None
            result = self._stream.result(step, place, request)
        finally:
            self._stream.trim(place, request)
        sources = [frames[index], frames[index + is_between]]
        return self._backend.download(write_picture(self._backend, result["luma"], result["chroma"], sources))
