"""Makes one output frame from the source frames around it."""

import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.errors import Refusal
from vsbin.filter.options import Options
from vsbin.filter.painter import Painter, Started
from vsbin.filter.planes import alpha_of, filled
from vsbin.filter.props import advance_time, duration_of, mark_cut, set_duration
from vsbin.filter.timing import Timing
from vsbin.stream.plan import SHUTTER_ANGLE, Plan

FRAMES_KEPT = 16

_idle_workers: list[ThreadPoolExecutor] = []


def _worker_for(owner: object) -> ThreadPoolExecutor:
    """malloc keeps freed memory for each thread apart. So a clip has one, and leaves it to the next reload's clip."""
    try:
        worker = _idle_workers.pop()
    except IndexError:
        worker = ThreadPoolExecutor(1, "vsbin")
    weakref.finalize(owner, _idle_workers.append, worker)
    return worker


class Renderer:
    """Two ModifyFrame callbacks, so that a GPU starts on one frame while another is being fetched.

    VapourSynth calls each for one frame at a time, in any order.
    """

    def __init__(self, plan: Plan, backend: Backend[Any], options: Options, timing: Timing) -> None:
        self._backend, self._timing = backend, timing
        self._painter = Painter(plan, backend, options)
        self._offsets = self._painter.shots.offsets
        self._started: dict[int, Started | str] = {}
        self._worker = _worker_for(self)

    def applied_to(self, clip: vs.VideoNode) -> vs.VideoNode:
        # The window outgrows VapourSynth's own cache, and the source would be decoded again for each output frame.
        # On a node of our own, the user's keeps its settings.
        clip = clip.std.SetFrameProps()
        clip.std.SetVideoCache(mode=1, fixedsize=1, maxsize=len(self._offsets) + vs.core.num_threads)
        # Neighbours are declared as inputs, because asking for a frame inside a callback can deadlock.
        neighbours = [self._timing.source_frames(clip, offset) for offset in self._offsets]
        for node in neighbours:
            # Or each seek would leave a whole window of frames behind.
            node.std.SetVideoCache(mode=0)
        blank = self._timing.blank_output(clip)
        started = vs.core.std.ModifyFrame(blank, neighbours, self._begin)
        finished = vs.core.std.ModifyFrame(blank, [*neighbours, started], self._finish)
        # For stepping back. A finished frame takes far less room than the results that it was made from.
        finished.std.SetVideoCache(mode=1, fixedsize=1, maxsize=FRAMES_KEPT)
        return vs.core.bin.InternalRaiseErrors(finished)

    def _begin(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        self._started[n] = self._start(n, f)
        return f[0]

    def _finish(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        (index, time), window = self._timing.position(n), f[:-1]
        source = window[self._offsets.index(0)]
        # VapourSynth skips `_begin` when it has that frame cached.
        started = self._started.pop(n, None) or self._start(n, window)
        if isinstance(started, str):
            # The native plugin turns this into the frame's error.
            failed = source.copy()
            failed.props["BinError"] = f"Interpolate: {started}"
            return failed

        result = filled(source, started.colour)
        if started.alpha and (alpha := alpha_of(source)):
            result.props["_Alpha"] = filled(alpha, started.alpha)
        result.props.update({SHUTTER_ANGLE: 0.0} | started.numbers)
        following = window[self._offsets.index(1)]
        advance_time(result, following, time, self._timing.ratio / self._timing.rate if self._timing.rate else None)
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
            return self._worker.submit(self._painter.start, frames, index, time).result()
        except Refusal as refusal:
            return str(refusal)
        except Exception as error:
            if not self._backend.is_out_of_memory(error):
                raise
            return 'the device is out of memory; close other programs that use it, scale down, or use model="fast"'
