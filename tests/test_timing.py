from fractions import Fraction

import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, blurry_clip, clip_of, clip_psnr, film, interpolate
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

from vsbin.filter.props import duration_of
from vsbin.filter.timing import Timing


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_shortest_clips_double_and_end_on_a_repeat(length):
    result = interpolate(blurry_clip(length))
    assert (result.num_frames, result.fps) == (2 * length, 48)
    assert np.array_equal(all_samples(result[-1]), all_samples(result[-2]))


@pytest.mark.parametrize(
    ("fps", "length", "arguments", "rate", "frames"),
    [
        ((8, 1), 16, {"fpsnum": 24}, 24, 48),
        ((24, 1), 4, {"fpsnum": 60}, 60, 10),
        ((24000, 1001), 4, {"fpsnum": 60000, "fpsden": 1001}, Fraction(60000, 1001), 10),
        ((25, 1), 3, {"factor": 4}, 100, 12),
        ((25, 1), 3, {"factor": 1}, 25, 3),
    ],
)
@pytest.mark.parametrize("deblur", [0, 1])
def test_each_frame_stands_at_its_true_time(fps, length, arguments, rate, frames, deblur):
    result = interpolate(clip_of(film(range(length)), fps=fps), deblur=deblur, **arguments)
    assert (result.fps, result.num_frames) == (rate, frames)
    assert {duration_of(result.get_frame(n)) for n in (0, 1, frames - 1)} == {1 / Fraction(rate)}
    times = [time for time in np.arange(frames) * length / frames if time <= 2]
    truth = clip_of(film(times))
    assert min(clip_psnr(result[n], truth[n], 8) for n in range(len(times))) > 36


def test_variable_durations_are_divided_exactly():
    durations = [(1, 24), (1001, 30000), (2, 25)]
    clip = blurry_clip(3)
    pieces = [clip[n].std.AssumeFPS(fpsnum=den, fpsden=num) for n, (num, den) in enumerate(durations)]
    result = interpolate(core.std.Splice(pieces, mismatch=True))
    assert result.fps == 0
    written = [(frame.props["_DurationNum"], frame.props["_DurationDen"]) for frame in result.frames()]
    assert written == [(1, 48)] * 2 + [(1001, 60000)] * 2 + [(1, 25)] * 2


def test_a_clip_with_no_timing_is_given_none():
    result = interpolate(core.std.BlankClip(width=16, height=16, length=2, fpsnum=0))
    assert (result.fps, result.num_frames, duration_of(result.get_frame(1))) == (0, 4, None)


@given(
    length=st.integers(1, 25),
    source=st.sampled_from([Fraction(8), Fraction(24000, 1001), Fraction(25), Fraction(1000000, 41667)]),
    target=st.fractions(25, 130, max_denominator=1001),
    offset=st.integers(-6, 4),
)
def test_every_output_frame_is_handed_the_right_neighbour(length, source, target, offset):
    numbered = [core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=1, color=n) for n in range(length)]
    clip = core.std.Splice(numbered).std.AssumeFPS(fpsnum=source.numerator, fpsden=source.denominator)
    timing = Timing.of(clip, None, target.numerator, target.denominator)
    assert abs(timing.length / target - length / source) <= 1 / (2 * target)
    handed = [frame[0][0, 0] for frame in timing.source_frames(clip, offset)[: timing.length].frames()]
    assert handed == [min(max(int(n / target * source) + offset, 0), length - 1) for n in range(timing.length)]
