"""Times each back end through the whole filter, in one run, and compares its picture with torch in fp32.

It fails if a picture is wrong, or changes when the frames are asked for backwards.
"""

import argparse
import sys
import time

import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.backends.choose import FASTEST_FIRST, obstacle
from vsbin.backends.probe import LEAST_AGREEMENT
from vsbin.benchmark.footage import panning_clip, panorama
from vsbin.benchmark.measure import REACH
from vsbin.cli.arguments import frame_size, positive

# Source frames that pay for start-up and for filling the window, and are not timed.
WARM_UP = 2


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", help="default: a blurred pan")
    parser.add_argument("--size", type=frame_size, default=(1280, 720))
    parser.add_argument("--frames", type=positive, default=4, help="source frames to time")
    parser.add_argument("--model", default="default")
    parser.add_argument("--backends", nargs="+", choices=FASTEST_FIRST, help="default: all that can run")
    options = parser.parse_args()

    length = WARM_UP + options.frames + REACH
    if options.video:
        source = vs.core.bs.VideoSource(options.video, cachemode=0)
    else:
        source = panning_clip(panorama(options.size, length), options.size, length)
    source = source.resize.Bicubic(*options.size, format=vs.YUV420P16)
    backends = options.backends or [name for name in reversed(FASTEST_FIRST) if obstacle(name) is None]
    reference_time, reference = render(Interpolate(source, options.model, backend="torch"), options.frames)
    print(f"{'back end':10}{'s/frame':>9}{'speed':>8}{'worst dB':>10}{'backwards':>11}")
    print(f"{'torch':10}{reference_time:9.2f}{1:7.2f}x")
    faulty = []
    for backend in (name for name in backends if name != "torch"):
        seconds, lumas = render(Interpolate(source, options.model, backend=backend), options.frames)
        error = max(
            np.mean((ours / 65535 - theirs / 65535) ** 2) for ours, theirs in zip(lumas, reference, strict=True)
        )
        agreement = -10 * np.log10(error + 1e-20)
        afresh = timed(Interpolate(source, options.model, backend=backend), options.frames)
        is_same = np.array_equal(lumas_of(afresh[::-1])[::-1], lumas)
        order = "same" if is_same else "differs"
        print(f"{backend:10}{seconds:9.2f}{reference_time / seconds:7.2f}x{agreement:10.1f}{order:>11}", flush=True)
        if agreement < LEAST_AGREEMENT["fp16"] or not is_same:
            faulty.append(backend)
    if faulty:
        sys.exit(f"wrong picture from {' and '.join(faulty)}")


if __name__ == "__main__":
    main()
