"""Times each back end through the whole filter, in one run, and compares its picture with the CPU's in fp32.

It fails if a picture is wrong, or if it changes when two clips play at once, one of them backwards, while a third loads
its engines. On TensorRT that third clip captures its CUDA graphs meanwhile.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.backends.choose import FASTEST_FIRST, obstacle
from vsbin.backends.probe import LEAST_AGREEMENT
from vsbin.benchmark.footage import panning_clip, panorama
from vsbin.cli.arguments import frame_size, positive
from vsbin.filter.options import REACH

# Source frames that pay for start-up and for filling the window, and are not timed.
WARM_UP = 2
NEWCOMER_SIZE = (320, 176)


def timed(clip: vs.VideoNode, frames: int) -> vs.VideoNode:
    return clip[2 * WARM_UP : 2 * (WARM_UP + frames)]


def lumas_of(clip: vs.VideoNode) -> list[np.ndarray]:
    return [np.array(frame[0]) for frame in clip.frames()]


def render(clip: vs.VideoNode, frames: int) -> tuple[float, list[np.ndarray]]:
    """Seconds for each source frame, and the lumas."""
    for n in range(2 * WARM_UP):
        clip.get_frame(n)
    start = time.perf_counter()
    lumas = lumas_of(timed(clip, frames))
    return (time.perf_counter() - start) / frames, lumas


def is_same_in_company(
    filtered: Callable[..., vs.VideoNode], source: vs.VideoNode, frames: int, lumas: list[np.ndarray]
) -> bool:
    """`lumas` are the timed frames of a clip that played alone."""

    def newcomer() -> list[np.ndarray]:
        return lumas_of(timed(filtered(source.resize.Bicubic(*NEWCOMER_SIZE), "flow"), frames))

    def keeps_playing(direction: int) -> bool:
        # A new clip each time, since an old one would have its frames cached.
        while np.array_equal(lumas_of(timed(filtered(source), frames)[::direction])[::direction], lumas):
            if loading.done():
                return True
        return False

    with ThreadPoolExecutor(3) as threads:
        loading = threads.submit(newcomer)
        return all(threads.map(keeps_playing, (1, -1))) and np.array_equal(loading.result(), newcomer())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", help="default: a blurred pan")
    parser.add_argument("--size", type=frame_size, default=(1280, 720))
    parser.add_argument("--frames", type=positive, default=4, help="source frames to time")
    parser.add_argument("--model", default="default")
    parser.add_argument("--backends", nargs="+", choices=FASTEST_FIRST, help="default: all that can run")
    parser.add_argument("--reference", choices=("torch", "openvino"), default="torch", help="openvino is quicker")
    options = parser.parse_args()

    length = WARM_UP + options.frames + REACH
    if options.video:
        source = vs.core.bs.VideoSource(options.video, cachemode=0)
    else:
        source = panning_clip(panorama(options.size, length), options.size, length)
    source = source.resize.Bicubic(*options.size, format=vs.YUV420P16)
    backends = options.backends or [name for name in reversed(FASTEST_FIRST) if obstacle(name) is None]

    def filtered(backend: str, clip: vs.VideoNode, model: str = options.model) -> vs.VideoNode:
        return Interpolate(clip, model, backend=backend)

    exact = Interpolate(source, options.model, backend=options.reference, precision="fp32")
    reference_time, reference = render(exact, options.frames)
    del exact
    print(f"{'back end':10}{'s/frame':>9}{'speed':>8}{'worst dB':>10}{'in company':>12}")
    print(f"{options.reference:10}{reference_time:9.3f}{1:7.2f}x", flush=True)
    faulty = []
    for backend in (name for name in backends if name != options.reference):
        # While it lives, the other clips share its engines.
        seconds, lumas = render(alone := filtered(backend, source), options.frames)
        error = max(
            np.mean((ours / 65535 - theirs / 65535) ** 2) for ours, theirs in zip(lumas, reference, strict=True)
        )
        agreement = -10 * np.log10(error + 1e-20)
        is_same = is_same_in_company(partial(filtered, backend), source, options.frames, lumas)
        del alone
        order = "same" if is_same else "differs"
        print(f"{backend:10}{seconds:9.3f}{reference_time / seconds:7.2f}x{agreement:10.1f}{order:>12}", flush=True)
        if agreement < LEAST_AGREEMENT["fp16"] or not is_same:
            faulty.append(backend)
    if faulty:
        sys.exit(f"wrong picture from {' and '.join(faulty)}")


if __name__ == "__main__":
    main()
