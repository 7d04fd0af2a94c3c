"""What the shipped model does to a picture."""

import numpy as np
import pytest
import vapoursynth as vs
from clips import (
    SHARED,
    all_samples,
    angles,
    as_users_run_it,
    blurry_clip,
    clip_of,
    clip_psnr,
    film,
    interpolate,
    needs_shared,
    psnr,
)
from vapoursynth import core

from vsbin.models.catalogue import SHIPPED, WEIGHTS
from vsbin.models.guided.config import DEFAULT, FAST
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.operators.convlstm import ConvLSTM
from vsbin.stream.plan import Job

SIZE = (160, 112)
HALF_TIMES = np.arange(12) / 2


@pytest.mark.parametrize(("model", "gain"), [("default", 3), ("fast", 2)])
@pytest.mark.parametrize("shutter", [0.6, 1.0, 1.375])
def test_both_kinds_of_frame_beat_a_flawless_interpolator_that_keeps_the_blur(shutter, model, gain):
    truth, ideal = (clip_of(film(HALF_TIMES, exposure, size=SIZE)) for exposure in (0, shutter))
    result = as_users_run_it(ideal[::2], model=model)
    for frames in (slice(2, 10, 2), slice(3, 10, 2)):
        assert clip_psnr(result[frames], truth[frames], 8) > clip_psnr(ideal[frames], truth[frames], 8) + gain


@pytest.mark.parametrize("velocity", [(1, 0), (6, 2), (-3, 9), (16, 0)])
def test_sharp_footage_is_left_alone_and_its_new_frames_are_true(velocity):
    truth = clip_of(film(HALF_TIMES, velocity=velocity, size=SIZE), vs.RGB24)
    result = as_users_run_it(truth[::2])
    assert clip_psnr(result[::2], truth[::2]) > 55
    assert clip_psnr(result[1:10:2], truth[1:10:2], 16) > 37


def test_a_given_shutter_overrides_the_estimate():
    clip = blurry_clip(4)
    assert np.array_equal(all_samples(as_users_run_it(clip, shutter=0)[::2]), all_samples(clip))
    truth = clip_of(film(range(4)), vs.YUV420P8)
    right, wrong = (clip_psnr(as_users_run_it(clip, shutter=angle)[::2], truth) for angle in (360, 150))
    assert right > wrong + 1


def test_deblur_0_keeps_source_frames_and_matches_their_blur():
    blurred = clip_of(film(HALF_TIMES, 1.0, size=SIZE), vs.YUV420P8)
    result = as_users_run_it(blurred[::2], deblur=0)
    assert np.array_equal(all_samples(result[::2]), all_samples(blurred[::2]))
    assert clip_psnr(result[1:10:2], blurred[1:10:2], 8) > 44


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_a_share_of_the_blur_gives_the_footage_of_a_shorter_shutter(share):
    source, shorter = (clip_of(film(range(6), shutter, (10, 3), SIZE), vs.YUV420P8) for shutter in (1, 1 - share))
    partly, wholly = (as_users_run_it(source, deblur=deblur, factor=1) for deblur in (share, 1))
    rivals = (clip_psnr(clip[1:5], shorter[1:5], 16) for clip in (source, wholly))
    assert clip_psnr(partly[1:5], shorter[1:5], 16) > max(next(rivals) + 2, next(rivals))
    assert np.array_equal(angles(partly), angles(wholly))


def test_a_large_frame_is_deblurred_at_the_working_size_and_keeps_its_finest_detail():
    size, still = (208, 720), np.s_[..., :96, :]
    truth, blurred = (film(HALF_TIMES[:8], shutter, (9, 3), (104, 360)).repeat(2, 2).repeat(2, 3) for shutter in (0, 1))
    truth[still] = blurred[still] = np.random.default_rng(0).uniform(0.4, 0.6, (96, size[0]))
    truth, blurred = (clip_of(frames, vs.YUV420P8) for frames in (truth, blurred))
    result = as_users_run_it(blurred[::2], shutter=360)
    for n in (2, 3):
        assert clip_psnr(result[n].std.Crop(top=128), truth[n].std.Crop(top=128), 24) > 2 + clip_psnr(
            blurred[n].std.Crop(top=128), truth[n].std.Crop(top=128), 24
        )
        assert clip_psnr(result[n].std.CropAbs(size[0], 48), truth[n].std.CropAbs(size[0], 48)) > 50


@pytest.mark.parametrize(
    ("side", "default", "fast"),
    [(360, 0, 0), (480, 0, 1), (576, 0, 1), (720, 1, 1), (1080, 1, 1), (1440, 2, 2), (2160, 2, 2), (4320, 3, 3)],
)
def test_the_working_size(side, default, fast):
    assert [GuidedBIN(config).plan(Job(shorter_side=side)).halvings for config in (DEFAULT, FAST)] == [default, fast]


@needs_shared
def test_real_handheld_blur_comes_out_nearer_to_its_truth():
    blurry, truth = (
        core.bs.VideoSource(str(SHARED / f"footage/reds/alley_small_{kind}.mkv"), cachemode=0, showprogress=False)
        for kind in ("blur", "sharp")
    )
    assert clip_psnr(as_users_run_it(blurry, factor=1)[1:-1], truth[1:-1]) > clip_psnr(blurry[1:-1], truth[1:-1]) + 1.5


def test_zeroing_the_convlstm_state_changes_the_output(monkeypatch):
    clip = blurry_clip(6, vs.RGBS)
    remembering = all_samples(interpolate(clip)[8:10])
    assert np.array_equal(remembering, all_samples(interpolate(clip)[8:10]))
    step = ConvLSTM.forward
    monkeypatch.setattr(ConvLSTM, "forward", lambda self, features, state: step(self, features, None))
    assert np.abs(remembering - all_samples(interpolate(clip)[8:10])).max() > 1e-3


def test_a_picture_that_stops_stays_still():
    clip = clip_of(film([0, 1, 2, 2, 3, 4]), vs.RGB24)
    held = all_samples(as_users_run_it(clip)[4:7])
    assert np.abs(held - all_samples(clip[2])).max() * 255 < 1.01


def test_letterbox_bars_and_a_logo_stay_crisp_over_blurred_motion():
    frames = film(range(6), 1.0, size=SIZE)
    frames[:, :, :12] = frames[:, :, -12:] = 0
    frames[:, :, 24:48, 110:150] = film([0], size=(40, 24), seed=5) > 0.5
    result = all_samples(as_users_run_it(clip_of(frames))[2:9]).reshape(-1, *frames.shape[1:])
    assert np.abs(result[:, :, :11]).max() * 255 < 2
    assert psnr(result[:, :, 26:46, 112:148], frames[0, :, 26:46, 112:148]) > 35


@pytest.mark.parametrize("factor", [2, 3])
def test_the_flow_model_follows_motion_to_any_time(factor):
    truth = clip_of(film(np.arange(3 * factor) / factor, size=SIZE), vs.YUV420P8)
    result = as_users_run_it(truth[::factor], model="flow", factor=factor)
    assert np.array_equal(all_samples(result[::factor]), all_samples(truth[::factor]))
    for n in range(1, 2 * factor):
        assert clip_psnr(result[n], truth[n], 8) > 40


def test_the_flow_model_stays_between_its_frames_where_nothing_can_be_followed():
    noise = np.random.default_rng(0).uniform(0.4, 0.6, (2, 3, 64, 96))
    middle = all_samples(as_users_run_it(clip_of(noise), model="flow", scene_threshold=0)[1])
    assert np.abs(middle - 0.5).max() < 0.2


def test_the_shipped_weights_are_under_10_mb():
    assert sum((WEIGHTS / f"{name}.safetensors").stat().st_size for name in SHIPPED) < 10e6
