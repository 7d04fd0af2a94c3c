"""The one thread that calls a clip's back end."""

import itertools
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import vapoursynth as vs

from vsbin.filter.coroutines import Coroutine, tiny_clip
from vsbin.filter.timing import MOST_FRAMES

# malloc keeps freed memory for each thread apart. So a clip has one, and leaves it to the next reload's clip.
_idle_threads: list[ThreadPoolExecutor] = []


class Worker:
    """Each task is a frame of a node that makes one at a time, so no thread of VapourSynth's waits for its turn."""

    def __init__(self) -> None:
        try:
            thread = _idle_threads.pop()
        except IndexError:
            thread = ThreadPoolExecutor(1, "vsbin")
        weakref.finalize(self, _idle_threads.append, thread)
        self._tasks: dict[int, Any] = {}
        self._tickets = itertools.count()
        tiny = tiny_clip(MOST_FRAMES)
        self._turns = vs.core.std.ModifyFrame(tiny, tiny, partial(_take_turn, thread, self._tasks))
        self._turns.std.SetVideoCache(mode=0)

    def run[Result](self, task: Callable[[], Result]) -> Coroutine[Result]:
        ticket = next(self._tickets) % MOST_FRAMES
        self._tasks[ticket] = task
        try:
            yield [(self._turns, ticket)]
            return self._tasks[ticket]
        finally:
            del self._tasks[ticket]


def _take_turn(thread: ThreadPoolExecutor, tasks: dict[int, Any], n: int, f: vs.VideoFrame) -> vs.VideoFrame:
    """The task's result takes its place."""
    tasks[n] = thread.submit(tasks[n]).result()
    return f
