"""Measures the filter's own costs, which limit a fast GPU. It runs on release 0.2.0 too, for comparison.

time     CPU time for each source frame, with a back end that computes nothing. As on a GPU, each upload is copied once
waits    Reads of a number before the next picture was queued, for each source frame. Each drains a GPU's queue
memory   The peak of a seek and some play on a real back end, for a pan on twos, with dedup=1 and without
shutter  CPU time of factor=1 with output_shutter=360, beside that of factor=4, on a real back end. Not in release 0.2.0
"""

import argparse
import math
import resource
import statistics
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin import Interpolate
from vsbin.backends.base import Backend, Fetch
from vsbin.backends.graph import Graph
from vsbin.benchmark.footage import panning_clip, panorama
from vsbin.cli.arguments import frame_size, positive
from vsbin.models.catalogue import find_model

# Source frames: in one way of the pan, and played before the clock starts.
PAN, WARM_UP = 12, 80


class Nothing:
    """A buffer with a size and no values. Release 0.2.0 also computes on it, which costs nothing here."""

    device = None

    def __init__(self, shape: Sequence[int], dtype: Any = np.float32, device: None = None) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.nbytes = math.prod(shape) * self.dtype.itemsize

    def __getitem__(self, index: Any) -> "Nothing":
        return Nothing(np.broadcast_to(0, self.shape)[index].shape, self.dtype)

    def _unchanged(self, *_: Any, **__: Any) -> Any:
        return self

    __setitem__ = __add__ = __sub__ = __mul__ = __truediv__ = _unchanged


class NoArrays:
    """The functions of torch that release 0.2.0 converts frames with."""

    float32, uint8, empty = np.float32, np.uint8, Nothing
    round = clip = staticmethod(Nothing._unchanged)
    stack = staticmethod(lambda planes: Nothing((len(planes), *planes[0].shape)))
    asarray = staticmethod(lambda buffer, dtype, device: Nothing(buffer.shape, dtype))


class FreeBackend(Backend[Nothing]):
    arrays: Any = NoArrays
    precision, runtime = "fp32", "free"

    def __init__(self, model: str) -> None:
        self._model = find_model(model)
        self._outputs: dict[str, dict[str, Nothing]] = {}
        self._staging: dict[Any, NDArray[Any]] = {}
        self._pictures = self.waits = self.uploads = self.runs = 0

    def _on_host(self, buffer: Any) -> NDArray[Any]:
        if (key := (buffer.shape, buffer.dtype)) not in self._staging:
            self._staging[key] = np.zeros(*key)
        return self._staging[key]

    def upload(self, array: NDArray[Any]) -> Nothing:
        self.uploads += 1
        np.copyto(self._on_host(array), array)
        return Nothing(array.shape, array.dtype)

    def narrowed(self, buffer: Nothing, kind: np.dtype[Any]) -> Nothing:
        return Nothing(buffer.shape, kind)

    def download(self, buffers: Sequence[Nothing]) -> Fetch:
        if math.prod(buffers[0].shape) > 1:
            self._pictures += 1
            return lambda: list(map(self._on_host, buffers))
        queued = self._pictures

        def fetch() -> list[NDArray[Any]]:
            self.waits += queued == self._pictures
            # The shutter is open, and every other branch runs its steps too.
            return [np.array(0.5)]

        return fetch

    def run(self, step: str, inputs: Mapping[str, Nothing]) -> Mapping[str, Nothing]:
        self.runs += 1
        if step not in self._outputs:
            from vsbin.backends.export import recorded, step_of

            graph = Graph.of(self._model, step, inputs, self.precision)
            outputs = recorded(step_of(graph), graph.shapes)
            self._outputs[step] = {name: Nothing(output.shape) for name, output in outputs.items()}
        return self._outputs[step]


def swaying(size: tuple[int, int]) -> vs.VideoNode:
    """A pan there and back, to be looped."""
    pan = panning_clip(panorama(size, PAN), size, PAN)
    return pan + pan[-2:0:-1]


def play(clip: vs.VideoNode) -> None:
    """With as many requests open as there are threads, as in vspipe."""
    waiting: deque[Any] = deque()
    for n in range(clip.num_frames):
        waiting.append(clip.get_frame_async(n))
        if len(waiting) >= vs.core.num_threads:
            waiting.popleft().result()
    for request in waiting:
        request.result()


def host_costs(size: tuple[int, int], model: str, frames: int, runs: int) -> dict[str, float]:
    source = swaying(size)
    # Made once, so that it costs nothing either.
    source.std.SetVideoCache(mode=1, fixedsize=1, maxsize=source.num_frames)
    backend = FreeBackend(model)
    with patch("vsbin.filter.interpolate.open_backend", return_value=backend):
        clip = Interpolate(source * 10_000, model)
    play(clip[: 2 * WARM_UP])
    backend.waits = backend.uploads = backend.runs = 0
    seconds = []
    for run in range(runs):
        started = time.process_time()
        play(clip[2 * (WARM_UP + run * frames) :][: 2 * frames])
        seconds.append(time.process_time() - started)
    counts = {"waits": backend.waits, "uploads": backend.uploads, "engine runs": backend.runs}
    return {"ms": 1000 * statistics.median(seconds) / frames} | {
        name: count / (runs * frames) for name, count in counts.items()
    }


def peak_megabytes(size: tuple[int, int], model: str, dedup: int, frames: int) -> float:
    # Each frame has memory of its own, as a decoder's have.
    twos = vs.core.std.Interleave([swaying(size).std.Invert() * 100] * 2).std.Invert()
    play(Interpolate(twos, model, dedup=dedup)[1000 : 1000 + 2 * frames])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def shutter_seconds(size: tuple[int, int], model: str, frames: int, runs: int) -> list[float]:
    """For each source frame, with factor=4 and then with output_shutter. The runs take turns, so both meet one load."""
    source = swaying(size) * 100
    clips = {4: Interpolate(source, model, factor=4), 1: Interpolate(source, model, factor=1, output_shutter=360)}
    seconds: dict[int, list[float]] = {factor: [] for factor in clips}
    for run in range(1 + runs):
        for factor, clip in clips.items():
            started = time.process_time()
            play(clip[factor * run * frames :][: factor * frames])
            seconds[factor].append((time.process_time() - started) / frames)
    return [statistics.median(each[1:]) for each in seconds.values()]


def in_a_new_process(*arguments: Any) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(peak_megabytes, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("time", "memory", "shutter"))
    parser.add_argument("--size", type=frame_size, default=(1920, 1080))
    parser.add_argument("--model", default="default")
    parser.add_argument("--frames", type=positive, help="source frames to play (default: 200, or 8 on a real back end)")
    parser.add_argument("--runs", type=positive, default=3, help="of the time, whose median is given")
    options = parser.parse_args()
    if options.what == "time":
        costs = host_costs(options.size, options.model, options.frames or 200, options.runs)
        print("For each source frame:", ", ".join(f"{figure:.2f} {name}" for name, figure in costs.items()))
        return
    if options.what == "shutter":
        fourfold, blurred = shutter_seconds(options.size, options.model, options.frames or 8, options.runs)
        print(
            f"Seconds: {fourfold:.2f} with factor=4, {blurred:.2f} with output_shutter: {blurred / fourfold:.2f} times"
        )
        return
    # Filling the engine cache takes memory of its own, so first runs do that.
    for dedup in (0, 1):
        in_a_new_process(options.size, options.model, dedup, 1)
    plain, deduped = (in_a_new_process(options.size, options.model, dedup, options.frames or 8) for dedup in (0, 1))
    print(f"Peak MB: {plain:.0f} without dedup, {deduped:.0f} with it, which is {deduped / plain:.2f} times as much")


if __name__ == "__main__":
    main()
