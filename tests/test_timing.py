import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, blurry_clip, clip_of, clip_psnr, film, interpolate
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

import vsbin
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
        ((24, 1), 4, {"factor": 2.5}, 60, 10),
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


@pytest.mark.parametrize(
    ("source", "arguments", "rate"),
    [
        (24, {"fpsnum": 59.94}, Fraction(2997, 50)),
        (24, {"fpsnum": 60000 / 1001}, Fraction(60000, 1001)),
        (24, {"fpsnum": 60, "fpsden": 1.001}, Fraction(60000, 1001)),
        (24, {"factor": 2.5}, 60),
        (24, {"factor": 4 / 3}, 32),
        (Fraction(24000, 1001), {"fpsnum": 59.94}, Fraction(60000, 1001)),
        (Fraction(30000, 1001), {"fpsnum": 29.97}, Fraction(30000, 1001)),
        (Fraction(24000, 1001), {"fpsnum": 2997, "fpsden": 50}, Fraction(2997, 50)),
        (Fraction(24000, 1001), {"fpsnum": 62.5}, Fraction(125, 2)),
    ],
)
def test_a_fractional_argument_gives_the_rate_that_was_asked_for(source, arguments, rate):
    clip = core.std.BlankClip(width=16, height=16, length=240, fpsnum=source.numerator, fpsden=source.denominator)
    for function in (core.bin.Interpolate, vsbin.Interpolate):
        result = function(clip, model="flow", backend="torch", **arguments)
        assert (result.fps, result.num_frames) == (rate, round(240 * rate / source))


@pytest.mark.parametrize("name", ["factor", "fpsnum", "fpsden"])
@pytest.mark.parametrize("value", [float("nan"), float("inf"), -2.5, 1e-12, 1e300])
def test_a_rate_that_is_no_rate_is_refused(name, value):
    arguments = {"fpsnum": 60, name: value} if name == "fpsden" else {name: value}
    with pytest.raises(vs.Error, match=r"^Interpolate: .* must be .*$"):
        interpolate(blurry_clip(1), **arguments)


def phone_clip(length):
    return core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=length, fpsnum=90_000_000, fpsden=3_001_237)


def test_an_unround_rate_is_set_up_in_the_same_space_at_any_length():
    def peak(length):
        clip = phone_clip(length)
        tracemalloc.start()
        Timing.of(clip, None, 60, None).source_frames(clip, 3)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(100_000_000) < 2 * peak(1000)


def test_an_unround_rate_makes_each_source_frame_once():
    made = Counter()
    blank = phone_clip(1_000_000)
    clip = blank.std.ModifyFrame(blank, lambda n, f: made.update([n]) or f)
    timing = Timing.of(clip, None, 60, None)
    window = core.std.StackHorizontal([timing.source_frames(clip, offset) for offset in range(-3, 4)])
    assert len(list(window[1_500_000:1_500_100].frames(prefetch=1))) == 100
    first, last = (timing.position(n)[0] for n in (1_500_000, 1_500_099))
    assert made == dict.fromkeys(range(first - 3, last + 4), 1)
