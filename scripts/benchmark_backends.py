"""Times each back end through the whole filter, in one run, and compares its picture with torch in fp32."""

import argparse
import time

import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.backends.choose import FASTEST_FIRST, obstacle
from vsbin.benchmark.measure import panning_clip
from vsbin.cli.arguments import frame_size, positive

# Source frames that pay for start-up and for filling the window, and are not timed.
WARM_UP = 2


def render(clip: vs.VideoNode, frames: int) -> tuple[float, list[np.ndarray]]:
    """Seconds for each source frame, and the lumas."""
    for n in range(2 * WARM_UP):
        clip.get_frame(n)
    start = time.perf_counter()
    lumas = [np.array(frame[0]) for frame in clip[2 * WARM_UP : 2 * (WARM_UP + frames)].frames()]
    return (time.perf_counter() - start) / frames, lumas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", help="default: a pan over noise")
    parser.add_argument("--size", type=frame_size, default=(1280, 720))
    parser.add_argument("--frames", type=positive, default=4, help="source frames to time")
    parser.add_argument("--model", default="default")
    options = parser.parse_args()

    length = 2 * WARM_UP + options.frames
    source = vs.core.bs.VideoSource(options.video, cachemode=0) if options.video else panning_clip(options.size, length)
    source = source.resize.Bicubic(*options.size, format=vs.YUV420P16)
    reference_time = 0.0
    reference: list[np.ndarray] = []
    print(f"{'back end':10}{'s/frame':>9}{'speed':>8}{'worst dB':>10}")
    for backend in (name for name in reversed(FASTEST_FIRST) if obstacle(name) is None):
        seconds, lumas = render(Interpolate(source, options.model, backend=backend), options.frames)
        if not reference:
            reference_time, reference = seconds, lumas
        error = max(
            np.mean((ours / 65535 - theirs / 65535) ** 2) for ours, theirs in zip(lumas, reference, strict=True)
        )
        agreement = f"{-10 * np.log10(error):.1f}" if error else "same"
        print(f"{backend:10}{seconds:9.2f}{reference_time / seconds:7.2f}x{agreement:>10}", flush=True)


if __name__ == "__main__":
    main()
