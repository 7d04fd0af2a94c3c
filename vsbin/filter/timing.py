"""Where each output frame stands in the source, and how long it lasts."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import vapoursynth as vs

from vsbin.errors import Refusal

GREATEST_RATIO = 100
MOST_FRAMES = 2**31 - 1
LONGEST_CYCLE = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Timing:
    source_length: int
    ratio: Fraction  # output frames for each source frame
    rate: Fraction  # of the output; 0 where the clip has none
    is_fixed_rate: bool  # the user named the rate, so the source's own durations no longer apply

    @classmethod
    def of(cls, clip: vs.VideoNode, factor: int | None, fpsnum: int | None, fpsden: int | None) -> Self:
        if fpsnum is None and fpsden is None:
            ratio = Fraction(2 if factor is None else factor)
            if ratio.denominator != 1 or not 1 <= ratio <= GREATEST_RATIO:
                raise Refusal(f"factor must be a whole number from 1 to {GREATEST_RATIO}, not {factor}")
        elif factor is not None:
            raise Refusal("give factor or fpsnum, not both")
        else:
            ratio = _ratio_to_target(clip.fps, fpsnum, 1 if fpsden is None else fpsden)
        timing = cls(
            source_length=clip.num_frames, ratio=ratio, rate=clip.fps * ratio, is_fixed_rate=fpsnum is not None
        )
        if timing.length > MOST_FRAMES:
            raise Refusal(f"the result would have {timing.length} frames, more than VapourSynth allows; trim the clip")
        if min(ratio.numerator, timing.length) > LONGEST_CYCLE:
            raise Refusal(f"{clip.fps} fps and {timing.rate} fps are too seldom in step; round one with AssumeFPS")
        return timing

    @property
    def length(self) -> int:
        return round(self.source_length * self.ratio)

    def position(self, n: int) -> tuple[int, Fraction]:
        """The source frame at or before output frame n, and how far past it n stands."""
        index, time = divmod(n / self.ratio, 1)
        return index, time

    def duration(self, source_duration: Fraction | None) -> Fraction | None:
        if source_duration and not self.is_fixed_rate:
            return source_duration / self.ratio
        return 1 / self.rate if self.rate else None

    def blank_output(self, clip: vs.VideoNode) -> vs.VideoNode:
        return vs.core.std.BlankClip(clip, length=self.length, fpsnum=self.rate.numerator, fpsden=self.rate.denominator)

    def source_frames(self, clip: vs.VideoNode, offset: int) -> vs.VideoNode:
        """For each output frame, the source frame `offset` from its position, or the nearest that exists."""
        shift = min(abs(offset), self.source_length - 1)
        if shift:
            clip = clip[shift:] + clip[-1] * shift if offset > 0 else clip[0] * shift + clip[:-shift]
        # SelectEvery refuses a cycle of one frame.
        cycle = max(min(self.ratio.denominator, self.source_length), 2)
        outputs, sources = self.ratio.as_integer_ratio()
        picks = [n * sources // outputs for n in range(math.ceil(cycle * self.ratio))]
        return vs.core.std.SelectEvery(clip, cycle, picks, modify_duration=False)


def _ratio_to_target(source_rate: Fraction, fpsnum: int | None, fpsden: int) -> Fraction:
    if fpsnum is None:
        raise Refusal("fpsden needs fpsnum")
    if fpsnum <= 0 or fpsden <= 0:
        raise Refusal(f"fpsnum and fpsden must be above 0, not {fpsnum} and {fpsden}")
    if not source_rate:
        raise Refusal("the clip has no frame rate, so fpsnum cannot apply; use factor, or set one with AssumeFPS")
    ratio = Fraction(fpsnum) / Fraction(fpsden) / source_rate
    if not 1 <= ratio <= GREATEST_RATIO:
        raise Refusal(
            f"the target of {fpsnum}/{fpsden} fps must be 1 to {GREATEST_RATIO} times the clip's {source_rate}"
        )
    return ratio
