"""replace: makes damaged frames anew from the good ones around them, blur and all, without asking for them.

The filter then runs on the mended clip, whose frames are evenly spaced like any other's.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.filter.coroutines import Coroutine, clip_made_by
from vsbin.filter.options import OVERRIDES
from vsbin.filter.props import absolute_time, duration_of, set_duration
from vsbin.filter.timing import Timing

LONGEST_GAP = 8
# They say how to treat a source frame, which is for the filter itself to heed.
HIDDEN = [*OVERRIDES, "_FieldBased"]
# In seconds. Timestamps are often rounded to a millisecond.
CLOCK_ERROR = Fraction(1, 500)


class Gap(NamedTuple):
    """Damaged frames in a row. At an end of the clip, one good frame stands for both sides."""

    frames: range
    before: int
    after: int

    def sources(self, damaged: Container[int], length: int) -> list[int | None]:
        """Its two sides, between the good frames as far again from them. Even steps let the model follow a curve."""
        step = self.after - self.before
        if not step:
            return [None, self.before, None, None]
        numbers = range(self.before - step, self.after + step + 1, step)
        return [number if 0 <= number < length and number not in damaged else None for number in numbers]

    def share(self, number: int) -> Fraction:
        """How far a frame stands from one side toward the other."""
        return Fraction(number - self.before, self.after - self.before) if self.after > self.before else Fraction(0)


def find_gaps(numbers: Iterable[float], length: int) -> list[Gap]:
    listed = list(numbers)
    for number in listed:
        if not (0 <= number < length and number % 1 == 0):
            raise Refusal(f"replace must list whole frame numbers from 0 to {length - 1}, not {number:.10g}")
    gaps = []
    for _, run in groupby(enumerate(sorted(set(map(int, listed)))), lambda counted: counted[1] - counted[0]):
        frames = [number for _, number in run]
        first, last = frames[0], frames[-1]
        if len(frames) > LONGEST_GAP:
            raise Refusal(f"replace takes up to {LONGEST_GAP} frames in a row, but lists {first} to {last}")
        if not (sides := [side for side in (first - 1, last + 1) if 0 <= side < length]):
            raise Refusal("replace lists every frame, so there is none to make them from")
        gaps.append(Gap(range(first, last + 1), sides[0], sides[-1]))
    return gaps


def mended(
    clip: vs.VideoNode, gaps: Sequence[Gap], retimed: Callable[[vs.VideoNode, Timing], vs.VideoNode], reach: int
) -> vs.VideoNode:
    """`retimed` is the filter with no deblurring, which looks up to `reach` frames each way."""
    gap_numbers = {number: count for count, gap in enumerate(gaps) for number in gap.frames}
    # In the clip that is retimed, each gap's sources are followed by blank frames that part them from the next gap's.
    inputs, outputs = 4 + reach, LONGEST_GAP + 2
    blank = clip.std.BlankClip(length=len(gaps) * inputs, keep=True)
    parting = blank.std.SetFrameProps(_SceneChangePrev=1, _SceneChangeNext=1)
    plain = clip.std.RemoveFrameProps(HIDDEN)

    def source(n: int) -> vs.VideoNode:
        count, place = divmod(n, inputs)
        number = gaps[count].sources(gap_numbers, clip.num_frames)[place] if place < 4 else None
        return parting if number is None else plain[number]

    def moment(n: int) -> Fraction:
        count, place = divmod(n, outputs)
        return count * inputs + 1 + gaps[count].share(gaps[count].frames.start - 1 + place)

    new = retimed(blank.std.FrameEval(source), Timing(length=len(gaps) * outputs, moment=moment, rate=Fraction(0)))

    def made_anew(n: int) -> Coroutine[vs.VideoFrame]:
        gap = gaps[count := gap_numbers[n]]
        sides = [(clip, side) for side in sorted({gap.before, gap.after})]
        picture, *good = yield [(new, count * outputs + 1 + gap.frames.index(n)), *sides]
        frame, before, after = picture.copy(), good[0], good[-1]
        frame.props.update({name: before.props[name] for name in HIDDEN if name in before.props})
        _set_time(frame, n, gap, before, after)
        return frame

    replacements = clip_made_by(made_anew, clip)
    return clip.std.FrameEval(lambda n: replacements if n in gap_numbers else clip)


def _set_time(frame: vs.VideoFrame, number: int, gap: Gap, before: vs.VideoFrame, after: vs.VideoFrame) -> None:
    start, end, own = absolute_time(before), absolute_time(after), duration_of(before)
    # The shorter, since one of them may be a pause.
    duration = min(filter(None, (own, duration_of(after))), default=None)
    if start is not None and end is not None and own and duration:
        # At a variable rate, the lost frames share the time that their neighbours leave.
        left = Fraction(end - start - own).limit_denominator(1_000_000) / len(gap.frames)
        duration = left if left > 0 and abs(left - duration) > CLOCK_ERROR else duration
    set_duration(frame, duration)
    if start is not None and duration:
        steps = number - gap.before
        elapsed = (own or duration) + (steps - 1) * duration if steps > 0 else steps * duration
        frame.props["_AbsoluteTime"] = start + float(elapsed)
