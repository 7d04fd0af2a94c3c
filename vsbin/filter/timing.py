"""Where each output frame stands in the source, and how long it lasts.

A moment is a position in the source, in frames.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import vapoursynth as vs

from vsbin.errors import Refusal

GREATEST_RATIO = 100
MOST_FRAMES = 2**31 - 1
NTSC = Fraction(1000, 1001)
# A frame is a pause if it lasts over this many seconds, and over this many times as long as its neighbours.
SHORTEST_PAUSE, PAUSE_RATIO = 0.5, 4

# How long a frame lasts, if that is known.
type Seconds = Fraction | float | None


@dataclass(frozen=True, kw_only=True)
class Timing:
    length: int
    moment: Callable[[int], Fraction]  # of an output frame
    rate: Fraction  # of the output; 0 where the clip has none
    ratio: Fraction | None = None  # output frames for each source frame, where that is even
    follows_durations: bool = False  # an output frame lasts as long as the part of the source that it spans
    halfway_only: bool = False  # every moment is a whole or a half frame

    @classmethod
    def of(
        cls,
        clip: vs.VideoNode,
        factor: float | None = None,
        fpsnum: float | None = None,
        fpsden: float | None = None,
        times: Iterable[float] | None = None,
    ) -> Self:
        if times is not None:
            if (factor, fpsnum, fpsden) != (None, None, None):
                raise Refusal("times keeps the clip's own frame rate; leave out factor, fpsnum and fpsden")
            return cls._listed(clip, list(times))
        source_rate = clip.fps or Fraction(1)
        rate = rate_asked(source_rate, factor, fpsnum, fpsden)
        if fpsnum is not None and not clip.fps:
            raise Refusal("the clip has no frame rate, so fpsnum cannot apply; use factor, or set one with AssumeFPS")
        ratio = checked_ratio(rate, source_rate)
        length = max(round(clip.num_frames * ratio), 1)
        if length > MOST_FRAMES:
            raise Refusal(f"the result would have {length} frames, more than VapourSynth allows; trim the clip")
        return cls(
            length=length,
            moment=lambda n: n / ratio,
            rate=clip.fps * ratio,
            ratio=ratio,
            follows_durations=fpsnum is None,
            halfway_only=(2 / ratio).denominator == 1,
        )

    @classmethod
    def _listed(cls, clip: vs.VideoNode, times: list[float]) -> Self:
        end = clip.num_frames
        if not times:
            raise Refusal("times is empty; give one position in the source for each output frame")
        for n, time in enumerate(times):
            if not 0 <= time < end:
                raise Refusal(f"times must be from 0 up to the clip's length of {end}, but times[{n}] is {time:.10g}")

        def moment(n: int) -> Fraction:
            meant = as_fraction(times[n])
            return meant if meant < end else Fraction(end - 1)

        return cls(length=len(times), moment=moment, rate=clip.fps, halfway_only=not any(2 * t % 1 for t in times))

    def neighbours(self, n: int) -> list[Fraction | None]:
        """The moments of the output frames before and after this one."""
        return [self.moment(other) if 0 <= other < self.length else None for other in (n - 1, n + 1)]

    def blank_output(self, clip: vs.VideoNode) -> vs.VideoNode:
        return vs.core.std.BlankClip(clip, length=self.length, fpsnum=self.rate.numerator, fpsden=self.rate.denominator)


def as_fraction(number: float) -> Fraction:
    """What was meant by a float such as 59.94, or 60000 / 1001."""
    return Fraction(float(number)).limit_denominator(1_000_000)


def rate_asked(source_rate: Fraction, factor: float | None, fpsnum: float | None, fpsden: float | None) -> Fraction:
    """The frame rate that the arguments name, or twice the source's. `checked_ratio` holds it to its limits."""
    if fpsnum is None and fpsden is None:
        if factor is not None and not 1 / GREATEST_RATIO <= factor <= GREATEST_RATIO:
            raise Refusal(f"factor must be from {1 / GREATEST_RATIO} to {GREATEST_RATIO}, not {factor:.10g}")
        return source_rate * as_fraction(2 if factor is None else factor)
    if factor is not None:
        raise Refusal("give factor or fpsnum, not both")
    return target_rate(source_rate, fpsnum, fpsden)


def checked_ratio(rate: Fraction, source_rate: Fraction) -> Fraction:
    """Output frames for each source frame. Both rates count frames in a second of the source."""
    ratio = rate / source_rate
    if not Fraction(1, GREATEST_RATIO) <= ratio <= GREATEST_RATIO:
        limit = f"at most {GREATEST_RATIO} times" if ratio > 1 else "at least a hundredth of"
        raise Refusal(f"the frame rate must be {limit} the source's {float(source_rate):g} fps, not {float(rate):g}")
    return ratio


def target_rate(source_rate: Fraction, fpsnum: float | None, fpsden: float | None) -> Fraction:
    if fpsnum is None:
        raise Refusal("fpsden needs fpsnum")
    fpsden = 1 if fpsden is None else fpsden
    if not (1e-6 <= fpsnum < math.inf and 1e-6 <= fpsden < math.inf):
        raise Refusal(f"fpsnum and fpsden must be numbers above 0, not {fpsnum:.10g} and {fpsden:.10g}")
    target = as_fraction(fpsnum) / as_fraction(fpsden)
    # Beside a clip of 24000/1001 fps, 59.94 is short for 60000/1001, which stays in step with it.
    in_family = round(target / NTSC) * NTSC
    is_short_for_it = fpsnum % 1 and in_family and abs(target - in_family) < 0.005
    return in_family if is_short_for_it and (source_rate / NTSC).denominator == 1 else target


def is_pause(seconds: Seconds, neighbours: Iterable[Seconds]) -> bool:
    """Whether a frame that lasts this long is a rest in a recording, across which nothing moved."""
    if seconds is None or float(seconds) <= SHORTEST_PAUSE:
        return False
    return seconds > PAUSE_RATIO * max((each for each in neighbours if each), default=math.inf)
