"""Which frames the output has, and when each is shown."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vsbin.errors import Refusal
from vsbin.filter.timing import GREATEST_RATIO, as_fraction, target_rate
from vsbin.jobs.reading.timeline import ROUNDING, Timeline, even
from vsbin.jobs.request import Request

RATE_ARGUMENTS = ("factor", "fpsnum", "fpsden")
# Ticks a second. With more, a long film would overflow the counts in an MP4.
FINEST_CLOCK = 240_000


@dataclass(frozen=True, kw_only=True)
class Schedule:
    picks: NDArray[np.int32] | None  # the pictures that give an uneven source an even rate
    ratio: Fraction  # frames that the filter makes of each picture
    frames: range  # of the filter's, those that are kept
    rate: Fraction
    tick: Fraction  # in seconds
    stamps: NDArray[np.int64]  # in ticks from the first frame: each frame's start, then the end
    zero: float  # the time on the source's clock at which the output begins
    delay: float  # from there to the first frame, in the output's seconds

    @property
    def end(self) -> float:
        return self.delay + float(int(self.stamps[-1]) * self.tick)


def frames_per_source_second(request: Request, file_rate: Fraction) -> Fraction:
    """Slow motion keeps the frame rate, unless that is given too."""
    factor, fpsnum, fpsden = (request.filter.get(name) for name in RATE_ARGUMENTS)
    if fpsnum is None and fpsden is None:
        if factor is not None and not 1 <= factor <= GREATEST_RATIO:
            raise Refusal(f"factor must be from 1 to {GREATEST_RATIO}, not {factor:g}")
        rate = file_rate * as_fraction(factor or (1 if request.slow else 2))
    elif factor is not None:
        raise Refusal("give factor or fpsnum, not both")
    else:
        rate = target_rate(file_rate, fpsnum, fpsden)
    return rate * (request.slow or 1)


def plan(request: Request, pictures: Timeline, density: Fraction, start_time: float, finest_tick: Fraction) -> Schedule:
    """`density` is in frames for each second of the source."""
    picks = None
    if "fpsnum" in request.filter and not pictures.is_even:
        # A phone's usual rate may be a hair over the target.
        rate = density if density < pictures.rate < density * 1.1 else pictures.rate
        picks = pictures.nearest_frames(rate)
        pictures = even(pictures.edges[0], rate, len(picks))
    ratio = density / pictures.rate
    if not 1 <= ratio <= GREATEST_RATIO:
        raise Refusal(
            f"the result must have 1 to {GREATEST_RATIO} frames for each of the source's, "
            f"which has {float(pictures.rate):g} a second, not {float(ratio):g}"
        )
    output = pictures.resampled(ratio, round(len(pictures) * ratio))
    frames, zero = _section(request, output, max(start_time, 0))

    slow = request.slow or Fraction(1)
    rate = density / slow
    edges = (output.edges[frames.start : frames.stop + 1] - zero).clip(min=0) * float(slow)
    if rate * finest_tick > 1:
        raise Refusal(f"{request.output.suffix} cannot hold more than {1 / finest_tick} frames a second")
    if output.is_even and rate.numerator <= FINEST_CLOCK:
        tick, stamps = 1 / rate, np.arange(len(edges))
    else:
        tick = max(finest_tick, Fraction(1, 60000))
        stamps = _strictly_rising(np.round((edges - edges[0]) / float(tick)).astype(np.int64))
    return Schedule(
        picks=picks, ratio=ratio, frames=frames, rate=rate, tick=tick, stamps=stamps, zero=zero, delay=float(edges[0])
    )


def _section(request: Request, output: Timeline, origin: float) -> tuple[range, float]:
    starts = output.edges[:-1]
    if not request.start:
        first, zero = 0, min(origin, starts[0])
    elif output.is_even:
        first = int(np.searchsorted(starts, origin + request.start - ROUNDING))
        zero = output.edges[first] if first else min(origin + request.start, starts[0])
    else:
        # The frame then on screen may have been there for long.
        zero = origin + request.start
        first = int(np.searchsorted(output.edges[1:], zero + ROUNDING))
    stop = len(starts) if request.end is None else int(np.searchsorted(starts, origin + request.end - ROUNDING))
    if first >= stop:
        begin, end = output.edges[[0, -1]] - origin
        raise Refusal(f"the section holds no frame; the video runs from {begin:.2f} to {end:.2f} seconds")
    return range(first, stop), float(zero)


def _strictly_rising(stamps: NDArray[np.int64]) -> NDArray[np.int64]:
    count = np.arange(len(stamps))
    return np.maximum.accumulate(stamps - count) + count
