"""Where each output frame stands in the source, and how long it lasts."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import vapoursynth as vs

from vsbin.errors import Refusal

GREATEST_RATIO = 100
MOST_FRAMES = 2**31 - 1
NTSC = Fraction(1000, 1001)
# SelectEvery's set-up grows with the square of its cycle.
LONGEST_CYCLE = 1001


@dataclass(frozen=True, kw_only=True)
class Timing:
    source_length: int
    ratio: Fraction  # output frames for each source frame
    rate: Fraction  # of the output; 0 where the clip has none
    is_fixed_rate: bool  # the user named the rate, so the source's own durations no longer apply

    @classmethod
    def of(cls, clip: vs.VideoNode, factor: float | None, fpsnum: float | None, fpsden: float | None) -> Self:
        if fpsnum is None and fpsden is None:
            if factor is not None and not 1 <= factor <= GREATEST_RATIO:
                raise Refusal(f"factor must be from 1 to {GREATEST_RATIO}, not {factor:.10g}")
            ratio = as_fraction(2 if factor is None else factor)
        elif factor is not None:
            raise Refusal("give factor or fpsnum, not both")
        else:
            ratio = _ratio_to_target(clip.fps, fpsnum, fpsden)
        timing = cls(
            source_length=clip.num_frames, ratio=ratio, rate=clip.fps * ratio, is_fixed_rate=fpsnum is not None
        )
        if timing.length > MOST_FRAMES:
            raise Refusal(f"the result would have {timing.length} frames, more than VapourSynth allows; trim the clip")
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
        outputs, sources = self.ratio.as_integer_ratio()
        last = self.source_length - 1
        if outputs > LONGEST_CYCLE:
            # Naming the clip as a source keeps its cache on, so that no frame of it is made twice.
            return vs.core.std.FrameEval(
                self.blank_output(clip),
                lambda n: clip[min(max(n * sources // outputs + offset, 0), last)],
                clip_src=clip,
            )
        shift = min(abs(offset), last)
        if shift:
            clip = clip[shift:] + clip[-1] * shift if offset > 0 else clip[0] * shift + clip[:-shift]
            # Or each offset would hold on to frames of its own, long after a seek.
            clip.std.SetVideoCache(mode=0)
        # SelectEvery refuses a cycle of one frame.
        cycle = max(min(self.ratio.denominator, self.source_length), 2)
        picks = [n * sources // outputs for n in range(math.ceil(cycle * self.ratio))]
        return vs.core.std.SelectEvery(clip, cycle, picks, modify_duration=False)


def as_fraction(number: float) -> Fraction:
    """What was meant by a float such as 59.94, or 60000 / 1001."""
    return Fraction(number).limit_denominator(1_000_000)


def target_rate(source_rate: Fraction, fpsnum: float | None, fpsden: float | None) -> Fraction:
    if fpsnum is None:
        raise Refusal("fpsden needs fpsnum")
    fpsden = 1 if fpsden is None else fpsden
    if not (1e-6 <= fpsnum < math.inf and 1e-6 <= fpsden < math.inf):
        raise Refusal(f"fpsnum and fpsden must be numbers above 0, not {fpsnum:.10g} and {fpsden:.10g}")
    target = as_fraction(fpsnum) / as_fraction(fpsden)
    # Beside a clip of 24000/1001 fps, 59.94 is short for 60000/1001, which stays in step with it.
    in_family = round(target / NTSC) * NTSC
    is_short_for_it = fpsnum % 1 and abs(target - in_family) < 0.005
    return in_family if is_short_for_it and (source_rate / NTSC).denominator == 1 else target


def _ratio_to_target(source_rate: Fraction, fpsnum: float | None, fpsden: float | None) -> Fraction:
    target = target_rate(source_rate, fpsnum, fpsden)
    if not source_rate:
        raise Refusal("the clip has no frame rate, so fpsnum cannot apply; use factor, or set one with AssumeFPS")
    if not 1 <= target / source_rate <= GREATEST_RATIO:
        raise Refusal(f"the target of {target} fps must be 1 to {GREATEST_RATIO} times the clip's {source_rate}")
    return target / source_rate
