"""dedup=1."""

import random
from fractions import Fraction

import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, as_users_run_it, by_flow, clip_of, clip_psnr, film, samples, through_x264
from hypothesis import given
from hypothesis import strategies as st

from vsbin.filter.repeats import distinct_pictures
from vsbin.filter.shots import position_among

VELOCITY = (3, 1)


def drawn(holds):
    """A pan whose pictures are each shown for this many frames."""
    starts = np.cumsum([0, *holds[:-1]])
    return clip_of(film(np.repeat(starts, holds), velocity=VELOCITY), vs.YUV420P8)


@pytest.mark.parametrize("holds", [[2] * 6, [3] * 4, [4] * 3, [1, 1, 2, 1, 1, 2, 1, 1]], ids=str)
@pytest.mark.parametrize("model", ["default", "fast", "flow"])
def test_repeats_give_way_to_even_motion(holds, model):
    clip, end = drawn(holds), 2 * sum(holds[:-1]) + 1
    result = as_users_run_it(clip, dedup=1, model=model)
    assert (result.num_frames, result.fps) == (2 * clip.num_frames, 48)
    truth = clip_of(film(np.arange(end) / 2, velocity=VELOCITY), vs.YUV420P8)
    assert min(clip_psnr(result[n], truth[n], 12) for n in range(end)) > 35


def test_a_repeat_is_found_through_codec_noise(tmp_path):
    frames = film(np.arange(12) // 2 * 2, velocity=VELOCITY)
    dithered = frames + np.random.default_rng(0).normal(0, 2 / 255, frames[:, :1].shape)
    clip = through_x264(clip_of(dithered, vs.YUV420P8), tmp_path / "twos.mkv", 20)
    assert not np.array_equal(all_samples(clip[::2]), all_samples(clip[1::2]))
    truth = clip_of(film(np.arange(20) / 2, velocity=VELOCITY), vs.YUV420P8)
    assert clip_psnr(as_users_run_it(clip, dedup=1)[:20], truth, 12) > 35


def test_a_pause_and_slight_motion_stay_as_they_are():
    frames = film([0] * 6)
    for n in range(6):
        frames[n, :, 30:34, 40 + n : 44 + n] = 1
    for clip in (drawn([1, 1, 5, 1, 1]), clip_of(frames, vs.YUV420P8), clip_of(film(range(6), velocity=(0.25, 0)))):
        assert np.array_equal(all_samples(as_users_run_it(clip, dedup=1)), all_samples(as_users_run_it(clip)))


def test_a_repeat_keeps_its_own_properties():
    clip = drawn([2, 3, 1])
    numbered = clip.std.FrameEval(lambda n: clip.std.SetFrameProps(Number=n, Name=f"é{n}", Data=b"\xff", Pair=[n, 7]))
    for n, frame in enumerate(by_flow(numbered, dedup=1, factor=1).frames()):
        assert dict(frame.props) == dict(numbered.get_frame(n).props) | {"BinShutter": 0, "BinSourceTime": n}


def test_a_frame_is_the_same_in_any_order():
    clip = drawn([2, 3, 1, 4, 6, 2]) * 8
    forward = all_samples(as_users_run_it(clip, dedup=1)[130:166])
    for n in random.Random(0).sample(range(36), 3):
        assert np.array_equal(samples(as_users_run_it(clip, dedup=1).get_frame(130 + n)), forward[n])


@given(holds=st.lists(st.integers(1, 7), min_size=2, max_size=9), moment=st.fractions(0, 1, max_denominator=60))
def test_a_moment_lies_between_the_pictures_on_either_side(holds, moment):
    starts = np.cumsum([0, *holds]).tolist()
    pictures = distinct_pictures(range(starts[-1]), lambda frame: frame not in starts)
    assert pictures == [
        start + n for start, hold in zip(starts, holds, strict=False) for n in range(hold if hold > 4 else 1)
    ]
    moment *= pictures[-1]
    place, time = position_among(pictures, moment)
    assert 0 <= time < 1
    assert pictures[place] + time * Fraction(np.diff(pictures[place : place + 2]).sum().item()) == moment
