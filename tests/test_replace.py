"""replace."""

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
    scratched,
)
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

from vsbin.filter.props import duration_of
from vsbin.filter.replace import find_gaps

SLOW = (1.5, 0.5)


@each_interface
def test_damaged_frames_are_made_anew_and_never_requested(function):
    truth, damaged = clip_of(film(range(16), velocity=SLOW)), [2, *range(5, 13)]
    result = function(scratched(truth, damaged), replace=damaged, factor=1, deblur=0, backend="torch")
    scores = [clip_psnr(result[n], truth[n], 8) for n in range(16)]
    assert [n for n in range(16) if scores[n] < 100] == damaged
    assert min(scores) > 35
    assert [frame.props["BinSourceTime"] for frame in frames_of(result)] == list(range(16))


def test_the_frames_beside_a_gap_are_deblurred_as_well_as_with_no_gap():
    clip, truth = blurry_clip(8, vs.RGBS, velocity=(4, 1)), clip_of(film(np.arange(16) / 2, velocity=(4, 1)))
    whole, mended = interpolate(clip, shutter=360), interpolate(scratched(clip, [3, 4]), shutter=360, replace=[3, 4])
    for n in (4, 10):
        assert clip_psnr(mended[n], truth[n], 8) > clip_psnr(whole[n], truth[n], 8) - 1
    assert clip_psnr(mended[5:10], truth[5:10], 8) > clip_psnr(clip[3:5], truth[6:10:2], 8) + 3


def test_at_the_ends_and_at_a_cut_a_good_frame_is_held():
    clip = blurry_clip(4) + blurry_clip(4, seed=1)
    result = by_flow(scratched(clip, [0, 3, 7]), replace=[0, 3, 7], factor=1)
    assert np.array_equal(all_samples(result), all_samples(clip)[[1, 1, 2, 2, 4, 5, 6, 6]])
    assert [n for n, frame in enumerate(frames_of(result)) if frame.props.get("_SceneChangeNext")] == [3]


def test_it_works_with_times_and_alpha():
    truth = clip_of(film(np.arange(12) / 2, velocity=SLOW), vs.GRAY8, range_s="full")
    clip = clip_of(film(range(6), velocity=SLOW)).std.ClipToProp(truth[::2], "_Alpha")
    result = by_flow(scratched(clip, [2]), replace=[2], times=[2.5, 2, 1.5])
    assert clip_psnr(result.std.PropToClip("_Alpha"), truth[5:2:-1], 8) > 36


def test_an_empty_list_changes_nothing():
    clip = blurry_clip(2)
    assert np.array_equal(all_samples(by_flow(clip, replace=[])), all_samples(by_flow(clip)))


@pytest.mark.parametrize("damaged", [[0], [1, 2], [2], [4]])
def test_a_replaced_frame_keeps_the_clock_of_a_variable_rate(damaged):
    seconds = [Fraction(1, 25), Fraction(1, 25), Fraction(3, 25), Fraction(1, 25), Fraction(1, 25)]
    starts = np.cumsum([10, *seconds]).astype(float)
    pieces = [
        blurry_clip(5)[n]
        .std.AssumeFPS(fpsnum=each.denominator, fpsden=each.numerator)
        .std.SetFrameProps(_AbsoluteTime=starts[n])
        for n, each in enumerate(seconds)
    ]
    frames = list(by_flow(core.std.Splice(pieces, mismatch=True), replace=damaged, factor=1).frames())
    clock = np.cumsum([10, *map(duration_of, frames)]).astype(float)
    assert np.allclose([frame.props["_AbsoluteTime"] for frame in frames], clock[:-1])
    assert clock[-1] == pytest.approx(starts[-1])


@given(damaged=st.sets(st.integers(0, 11), max_size=8))
def test_each_frame_stands_between_the_nearest_good_ones(damaged):
    good = sorted(set(range(12)) - damaged)
    places = {
        n: gap.before + gap.share(n) * (gap.after - gap.before) for gap in find_gaps(damaged, 12) for n in gap.frames
    }
    assert places == {n: min(max(n, good[0]), good[-1]) for n in damaged}
    for gap in find_gaps(damaged, 12):
        assert {gap.before, gap.after} <= set(gap.sources(damaged, 12)) <= {None, *good}
