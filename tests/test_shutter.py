"""The estimated shutter, as BinShutter reports it."""

from functools import cache

import cv2
import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import SHARED, angles, as_users_run_it, blurry_clip, clip_of, film, needs_shared, through_x264
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

from vsbin.models.guided.camera.shutter import CLASSES, ShutterEstimator
from vsbin.models.guided.camera.shutter_pooling import LEAST_BELIEF, WINDOW, pooled, vote

SIZE = (160, 112)
AT_LEAST = ShutterEstimator(1).at_least


def wandering(length, angle):
    """A pan that speeds up and slows down, with sensor noise."""
    speeds = 1 + 0.5 * np.sin(np.arange(length) / 2.5)
    times = np.cumsum(speeds)
    frames = np.concatenate([film([t], angle / 360 * v, (9, 3), SIZE) for t, v in zip(times, speeds, strict=True)])
    return clip_of(frames + np.random.default_rng(0).normal(0, 1.5 / 255, frames[:, :1].shape), vs.YUV420P8)


@pytest.mark.parametrize("angle", [90, 180, 360])
def test_compressed_video_gets_one_steady_angle_near_the_true_one(angle, tmp_path):
    found = angles(as_users_run_it(through_x264(wandering(24, angle), tmp_path / "in.mkv", 20), factor=1))
    assert np.abs(np.diff(found)).max() < 10
    assert np.abs(found / angle - 1).max() < 0.4


@pytest.mark.parametrize("seed", range(2))
def test_a_soft_lens_is_not_taken_for_a_longer_shutter(seed):
    frames = film(range(10), 0.25, (9, 3), SIZE, seed)
    soft = np.array([[cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in frame] for frame in frames])
    assert angles(as_users_run_it(clip_of(soft, vs.YUV420P8), factor=1)).max() < 90 * 1.4


def test_compressed_sharp_video_stays_shut(tmp_path):
    assert not angles(as_users_run_it(through_x264(wandering(24, 0), tmp_path / "in.mkv", 20), factor=1)).any()


@pytest.mark.parametrize("length", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_short_sharp_shot_stays_shut(length, seed):
    """Its first and last frames have motion on one side only."""
    assert not angles(as_users_run_it(clip_of(film(range(length), seed=seed), vs.YUV420P8), factor=1)).any()


def test_the_angle_glides_through_a_pause_and_is_back_with_the_motion():
    moving = film(range(12), 0.5)
    frames = np.concatenate([moving, moving[-1:].repeat(60, 0), moving[::-1]])
    noisy = frames + np.random.default_rng(0).normal(0, 1 / 255, frames[:, :1].shape)
    found = angles(as_users_run_it(clip_of(noisy, vs.YUV420P8), factor=1))
    assert np.abs(np.diff(found)).max() <= 10
    assert min(found[:12].min(), found[-12:].min()) >= 90


def sure_of(eighths):
    return torch.eye(CLASSES)[eighths].view(1, -1, 1, 1)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=len(WINDOW) + 1, max_size=len(WINDOW) + 1))
def test_no_run_of_votes_can_make_the_angle_jump(votes):
    """Of a shutter of 180 degrees, which is all that an open stretch can say here."""
    rows = [[1, say * is_for, say * (not is_for), say * is_for] for say, is_for in votes]
    stacked = torch.tensor(rows).T[None, :, None]
    stacked = torch.cat([stacked, stacked[:, 3:] * torch.log(sure_of(4) + LEAST_BELIEF)], 1)
    assert (pooled(stacked[..., 1:], AT_LEAST) - pooled(stacked[..., :-1], AT_LEAST)).abs().item() * 360 < 15


@pytest.mark.parametrize("wrong", [6, 9, 12])
def test_one_frame_that_is_sure_of_a_long_blur_does_not_drag_the_others(wrong):
    """They are less sure that there is any blur, as frames with a short one are."""
    votes = [vote(sure_of(wrong) if place == 0 else 0.9 * sure_of(2), torch.ones(1, 1, 1, 1) * 30) for place in WINDOW]
    in_shot = torch.tensor([0 <= place < 9 for place in WINDOW])
    assert pooled(torch.cat(votes, 3) * in_shot, AT_LEAST).item() * 360 == pytest.approx(90, abs=5)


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


@cache
def real_angles(name):
    clip = core.bs.VideoSource(str(SHARED / f"footage/real/{name}.mp4"), cachemode=0, showprogress=False)
    return angles(as_users_run_it(clip, factor=1)[{"bmx_pan": slice(30, 46), "cockatoo_handheld": slice(8, 32)}[name]])


@needs_shared
@pytest.mark.parametrize("name", ["bmx_pan", "cockatoo_handheld"])
def test_a_real_shot_does_not_pump(name):
    assert np.abs(np.diff(real_angles(name))).max() <= 10


@needs_shared
@pytest.mark.parametrize("name", ["bmx_pan", "cockatoo_handheld"])
def test_a_real_shot_stays_open(name):
    assert real_angles(name).min() >= 90
