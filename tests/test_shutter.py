"""The estimated shutter, as BinShutter reports it."""

import numpy as np
import pytest
import vapoursynth as vs
from clips import SHARED, angles, as_users_run_it, blurry_clip, clip_of, film, needs_shared, through_x264
from vapoursynth import core

SIZE = (160, 112)


def wandering(length, angle):
    """A pan that speeds up and slows down, with sensor noise."""
    speeds = 1 + 0.5 * np.sin(np.arange(length) / 2.5)
    times = np.cumsum(speeds)
    frames = np.concatenate([film([t], angle / 360 * v, (9, 3), SIZE) for t, v in zip(times, speeds, strict=True)])
    return clip_of(frames + np.random.default_rng(0).normal(0, 1.5 / 255, frames[:, :1].shape), vs.YUV420P8)


TOO_SLIGHT = pytest.mark.xfail(
    reason="2 pixels of blur on a soft picture stay in doubt", raises=AssertionError, strict=True
)


@pytest.mark.parametrize("angle", [pytest.param(90, marks=TOO_SLIGHT), 180, 360])
def test_compressed_video_gets_one_steady_angle_near_the_true_one(angle, tmp_path):
    found = angles(as_users_run_it(through_x264(wandering(24, angle), tmp_path / "in.mkv", 20), factor=1))
    assert np.abs(np.diff(found)).max() < 10
    assert np.abs(found / angle - 1).max() < 0.4


def test_compressed_sharp_video_stays_shut(tmp_path):
    assert not angles(as_users_run_it(through_x264(wandering(24, 0), tmp_path / "in.mkv", 20), factor=1)).any()


def test_each_shot_has_its_own_angle():
    sharp = clip_of(film(range(6), seed=1), vs.YUV420P8)
    found = angles(as_users_run_it(blurry_clip(6) + sharp))
    assert found[:12].min() > 270
    assert not found[12:].any()


@pytest.mark.parametrize(
    ("arguments", "angle"), [({"shutter": 172.8}, 172.8), ({"deblur": 0}, 0), ({"model": "flow"}, 0)]
)
def test_the_angle_is_the_given_one_and_0_where_nothing_estimates_it(arguments, angle):
    found = angles(as_users_run_it(blurry_clip(3) + blurry_clip(1, seed=1), **arguments))
    assert found.dtype == float
    assert np.allclose(found, angle)


@needs_shared
def test_a_real_shot_does_not_pump():
    clip = core.bs.VideoSource(str(SHARED / "footage/real/bmx_pan.mp4"), cachemode=0, showprogress=False)
    found = angles(as_users_run_it(clip, factor=1)[30:46])
    assert found.min() >= 90
    assert np.abs(np.diff(found)).max() <= 10
