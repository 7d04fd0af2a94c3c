"""Which frames the output has, and when each is shown."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vsbin.errors import Refusal
from vsbin.filter.timing import checked_ratio, rate_asked
from vsbin.jobs.reading.timeline import HELD, ROUNDING, Seconds, Timeline, even
from vsbin.jobs.request import Request

RATE_ARGUMENTS = ("factor", "fpsnum", "fpsden")
# Ticks a second. With more, a long film would overflow the counts in an MP4.
FINEST_CLOCK = 240_000
# A frame this near to a picture, or to halfway between two, is made there. It is a share of the frame's own time.
NEAR_ENOUGH = 0.1


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Where the filter makes frames."""

    ratio: Fraction  # frames for each picture
    positions: NDArray[np.float64] | None  # among the pictures, where that ratio does not hold throughout
    durations: Seconds | None  # of the pictures, if they differ


@dataclass(frozen=True, kw_only=True)
class Schedule:
    sampling: Sampling
    frames: range  # of the filter's, those that are kept
    rate: Fraction
    tick: Fraction  # in seconds
    stamps: NDArray[np.int64]  # in ticks from the first frame: each frame's start, then the end
    zero: float  # the time on the source's clock at which the output begins
    delay: float  # from there to the first frame, in the output's seconds
    first_time: float  # of the first frame, on the source's clock
    is_even: bool

    @property
    def holds_last_frame(self) -> bool:
        return bool(int(self.stamps[-1] - self.stamps[-2]) * self.tick * self.rate > HELD)

    @property
    def end(self) -> float:
        return self.delay + float(int(self.stamps[-1]) * self.tick)


def frames_per_source_second(request: Request, file_rate: Fraction) -> Fraction:
    """Slow motion keeps the frame rate, unless that is given too."""
    factor, fpsnum, fpsden = (request.filter.get(name) for name in RATE_ARGUMENTS)
    if request.slow and (factor, fpsnum, fpsden) == (None, None, None):
        factor = 1
    return rate_asked(file_rate, factor, fpsnum, fpsden) * (request.slow or 1)


def plan(request: Request, pictures: Timeline, density: Fraction, start_time: float, finest_tick: Fraction) -> Schedule:
    """`density` is in frames for each second of the source."""
    ratio, positions = checked_ratio(density, pictures.rate), None
    if "fpsnum" in request.filter and not pictures.is_even:
        output = even(pictures.edges[0], density, max(round(pictures.length * density), 1))
        positions = pictures.positions(output.edges[:-1], NEAR_ENOUGH / density)
    else:
        output = pictures.resampled(ratio, max(round(len(pictures) * ratio), 1))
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
        sampling=Sampling(ratio=ratio, positions=positions, durations=pictures.durations),
        frames=frames,
        rate=rate,
        tick=tick,
        stamps=stamps,
        zero=zero,
        delay=float(edges[0]),
        first_time=max(zero, float(output.edges[frames.start])),
        is_even=output.is_even,
    )


def still(request: Request, pictures: Timeline, density: Fraction, start_time: float) -> Schedule:
    """One frame, at the very instant asked for. A neighbour, which is never made, says how long it lasts."""
    origin, (begin, end) = max(start_time, 0), pictures.edges[[0, -1]]
    if (time := max(origin + (request.start or 0), begin)) >= end:
        raise Refusal(
            f"--start is past the end; the video runs from {begin - origin:.2f} to {end - origin:.2f} seconds"
        )
    times = np.array([time, *(other for other in (time + 1 / density, time - 1 / density) if begin <= other < end)][:2])
    positions = pictures.positions(times, ROUNDING)
    return Schedule(
        sampling=Sampling(
            ratio=checked_ratio(density, pictures.rate), positions=positions, durations=pictures.durations
        ),
        frames=range(1),
        rate=density,
        tick=1 / density,
        stamps=np.arange(2),
        zero=time,
        delay=0,
        first_time=time,
        is_even=True,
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
