from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import vapoursynth as vs
from clips import (
    all_samples,
    blurry_clip,
    by_flow,
    clip_of,
    clip_psnr,
    each_interface,
    film,
    frames_of,
    interpolate,
    samples,
)
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

import vsbin
from vsbin.filter.props import duration_of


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
    written = [(frame.props["_DurationNum"], frame.props["_DurationDen"]) for frame in frames_of(result)]
    assert written == [(1, 48)] * 2 + [(1001, 60000)] * 2 + [(1, 25)] * 2


def test_a_clip_with_no_timing_is_given_none():
    result = interpolate(core.std.BlankClip(width=16, height=16, length=2, fpsnum=0))
    assert (result.fps, result.num_frames, duration_of(result.get_frame(1))) == (0, 4, None)


def source_times(clip):
    return [frame.props["BinSourceTime"] for frame in frames_of(clip)]


def durations(clip):
    return [duration_of(frame) for frame in frames_of(clip)]


def lasting(clip, seconds):
    pieces = [clip[n].std.AssumeFPS(fpsnum=each.denominator, fpsden=each.numerator) for n, each in enumerate(seconds)]
    return core.std.Splice(pieces, mismatch=True)


def slides(length):
    """Frames that show their own number, each a shot of its own."""
    pieces = [core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=1, color=n) for n in range(length)]
    return core.std.Splice(pieces).std.SetFrameProps(_SceneChangeNext=1)


@given(
    length=st.integers(1, 25),
    source=st.sampled_from([Fraction(8), Fraction(24000, 1001), Fraction(25), Fraction(1000000, 41667)]),
    target=st.fractions(1, 60, max_denominator=1001),
)
def test_every_output_frame_comes_from_the_source_frame_at_its_time(length, source, target):
    clip = slides(length).std.AssumeFPS(fpsnum=source.numerator, fpsden=source.denominator)
    result = by_flow(clip, fpsnum=target.numerator, fpsden=target.denominator)
    assert result.num_frames == max(round(length / source * target), 1)
    moments = [n / target * source for n in range(result.num_frames)]
    assert [(frame[0][0, 0], frame.props["BinSourceTime"]) for frame in frames_of(result)] == [
        (int(moment), float(moment)) for moment in moments
    ]


@each_interface
@pytest.mark.parametrize(
    ("fps", "arguments", "rate", "step"),
    [(25, {"fpsnum": 24}, 24, 25 / 24), (60, {"fpsnum": 50}, 50, 1.2), (60, {"factor": 0.4}, 24, 2.5)],
)
def test_a_lower_rate_has_even_motion(function, fps, arguments, rate, step):
    result = function(clip_of(film(range(12), velocity=(4, 1)), fps=(fps, 1)), backend="torch", **arguments)
    assert (result.fps, result.num_frames) == (rate, round(12 / step))
    assert set(durations(result)) == {Fraction(1, rate)}
    times = np.arange(4) * step
    assert np.allclose(source_times(result[:4]), times)
    truth = clip_of(film(times, velocity=(4, 1)))
    assert min(clip_psnr(result[n], truth[n], 8) for n in range(4)) > 36


def test_a_hundredth_of_the_rate_takes_every_hundredth_frame():
    result = by_flow(slides(250), factor=0.01)
    assert (result.fps, [frame[0][0, 0] for frame in frames_of(result)]) == (Fraction(24, 100), [0, 100])


@each_interface
def test_times_gives_each_frame_its_own_position_in_any_order(function):
    times = [0, 0.1, 0.3, 0.7, 3.5, 3.5, 2.25, 1, 0.5]
    result = function(clip_of(film(range(5))), times=times, backend="torch")
    assert (result.fps, source_times(result), set(durations(result))) == (24, times, {Fraction(1, 24)})
    truth = clip_of(film(times))
    assert min(clip_psnr(result[n], truth[n], 8) for n in range(len(times))) > 36


@each_interface
@pytest.mark.parametrize(("factor", "arguments"), [(2, {}), (10, {"model": "flow", "dedup": 1})])
def test_even_times_give_the_samples_of_a_factor(function, factor, arguments):
    clip = blurry_clip(3, vs.YUV420PS) + blurry_clip(2, vs.YUV420PS, seed=1).std.DuplicateFrames(0)
    # Summing them leaves each a little off.
    times = np.cumsum([0] + [1 / factor] * (6 * factor - 1)).tolist()
    listed, even = (
        function(clip, backend="torch", **arguments, **how) for how in ({"times": times}, {"factor": factor})
    )
    assert np.array_equal(all_samples(listed), all_samples(even))


def test_times_may_be_one_entry_or_any_sequence():
    assert source_times(by_flow(slides(3), times=[1.5])) == [1.5]
    for times in (np.arange(3, dtype=np.float32), range(3), (n for n in range(3))):
        assert source_times(vsbin.Interpolate(slides(3), "flow", backend="torch", times=times)) == [0, 1, 2]


def test_a_million_times_are_ready_at_once():
    times = np.linspace(0, 9, 1_000_001)
    assert source_times(by_flow(slides(10), times=times.tolist())[::500_000]) == [0, 4.5, 9]


@pytest.mark.parametrize(
    ("arguments", "marks"),
    [({"factor": 0.4}, [1]), ({"times": [6, 4.5, 3.5, 3.5, 0, 7]}, [1, 4]), ({"factor": 0.125}, [])],
    ids=str,
)
def test_the_frames_on_both_sides_of_a_cut_are_marked_at_any_timing(arguments, marks):
    props = [frame.props for frame in by_flow(blurry_clip(4) + blurry_clip(4, seed=1), **arguments).frames()]
    assert [n for n, each in enumerate(props) if each.get("_SceneChangeNext")] == marks
    assert [n - 1 for n, each in enumerate(props) if each.get("_SceneChangePrev")] == marks


@given(
    seconds=st.lists(st.fractions(Fraction(1, 60), 3, max_denominator=1001), min_size=10, max_size=10),
    factor=st.sampled_from([0.2, 0.5, 1.5, 2.5, 3]),
)
def test_a_variable_rate_keeps_its_duration_at_any_factor(seconds, factor):
    assert float(sum(durations(by_flow(lasting(slides(10), seconds), factor=factor)))) == pytest.approx(sum(seconds))


@pytest.mark.parametrize(
    ("rest", "usual", "is_held"),
    [(4, 1 / 30, True), (0.51, 1 / 8, True), (0.5, 1 / 30, False), (1, 1 / 4, False)],
)
def test_a_long_frame_among_short_ones_is_a_pause(rest, usual, is_held):
    source = clip_of(film(range(5)))
    seconds = [Fraction(each).limit_denominator(100) for each in (usual, usual, rest, usual, usual)]
    result = by_flow(lasting(source, seconds))
    assert np.array_equal(all_samples(result[5]), all_samples(source[2])) == is_held
    assert min(clip_psnr(result[n], clip_of(film([n / 2])), 8) for n in (3, 7)) > 34
    assert not any(frame.props.get("_SceneChangeNext") for frame in frames_of(result))


@pytest.mark.parametrize("factor", [0.4, 0.8, 2.5])
def test_no_invented_picture_stands_during_a_pause(factor):
    source = clip_of(film(range(8)))
    result = by_flow(lasting(source, [Fraction(1, 30)] * 3 + [Fraction(4)] + [Fraction(1, 30)] * 4), factor=factor)
    long = [samples(frame) for frame in frames_of(result) if duration_of(frame) > 0.5]
    assert long
    assert all(np.array_equal(each, all_samples(source[3])[0]) for each in long)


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


@pytest.mark.parametrize("arguments", [{"fpsnum": 60}, {"fpsnum": 24}, {"factor": 0.1}, {"dedup": 1}], ids=str)
def test_playing_on_makes_each_source_frame_once_at_any_rate(arguments):
    made = Counter()
    loop = clip_of(film([0, 0, 1, 2, 2, 2, 1], size=(32, 32)), fps=(90_000_000, 3_001_237)) * 150_000
    result = by_flow(loop.std.ModifyFrame(loop, lambda n, f: made.update([n]) or f), **arguments)
    result.get_frame(90_000)
    in_the_seek = made.copy()
    for n in range(90_001, 90_030):
        result.get_frame(n)
    assert set((made - in_the_seek).values()) == {1}
    assert not (made - in_the_seek).keys() & in_the_seek.keys()
