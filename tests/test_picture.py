"""What the shipped model does to a picture."""

import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, blurry_clip, clip_of, clip_psnr, film, interpolate, psnr

from vsbin.models.catalogue import SHIPPED, WEIGHTS
from vsbin.models.convlstm import ConvLSTM

SIZE = (160, 112)
HALF_TIMES = np.arange(12) / 2


@pytest.mark.parametrize(("model", "gain"), [("default", 3), ("fast", 2)])
@pytest.mark.parametrize("shutter", [0.6, 1.0, 1.375])
def test_both_kinds_of_frame_beat_a_flawless_interpolator_that_keeps_the_blur(shutter, model, gain):
    truth, ideal = (clip_of(film(HALF_TIMES, exposure, size=SIZE)) for exposure in (0, shutter))
    result = interpolate(ideal[::2], model=model)
    for frames in (slice(2, 10, 2), slice(3, 10, 2)):
        assert clip_psnr(result[frames], truth[frames], 8) > clip_psnr(ideal[frames], truth[frames], 8) + gain


@pytest.mark.parametrize("velocity", [(1, 0), (6, 2), (-3, 9), (16, 0)])
def test_sharp_footage_is_left_alone_and_its_new_frames_are_true(velocity):
    truth = clip_of(film(HALF_TIMES, velocity=velocity, size=SIZE), vs.RGB24)
    result = interpolate(truth[::2])
    assert clip_psnr(result[::2], truth[::2]) > 55
    assert clip_psnr(result[1:10:2], truth[1:10:2], 16) > 37


def test_a_given_shutter_overrides_the_estimate():
    clip = blurry_clip(4)
    assert np.array_equal(all_samples(interpolate(clip, shutter=0)[::2]), all_samples(clip))
    truth = clip_of(film(range(4)), vs.YUV420P8)
    right, wrong = (clip_psnr(interpolate(clip, shutter=angle)[::2], truth) for angle in (360, 150))
    assert right > wrong + 1


def test_deblur_0_keeps_source_frames_and_matches_their_blur():
    blurred = clip_of(film(HALF_TIMES, 1.0, size=SIZE), vs.YUV420P8)
    result = interpolate(blurred[::2], deblur=0)
    assert np.array_equal(all_samples(result[::2]), all_samples(blurred[::2]))
    assert clip_psnr(result[1:10:2], blurred[1:10:2], 8) > 44


def test_zeroing_the_convlstm_state_changes_the_output(monkeypatch):
    clip = blurry_clip(6, vs.RGBS)
    remembering = all_samples(interpolate(clip)[8:10])
    assert np.array_equal(remembering, all_samples(interpolate(clip)[8:10]))
    step = ConvLSTM.forward
    monkeypatch.setattr(ConvLSTM, "forward", lambda self, features, state: step(self, features, None))
    assert np.abs(remembering - all_samples(interpolate(clip)[8:10])).max() > 1e-3


def test_a_picture_that_stops_stays_still():
    clip = clip_of(film([0, 1, 2, 2, 3, 4]), vs.RGB24)
    held = all_samples(interpolate(clip)[4:7])
    assert np.abs(held - all_samples(clip[2])).max() * 255 < 1.01


def test_letterbox_bars_and_a_logo_stay_crisp_over_blurred_motion():
    frames = film(range(6), 1.0, size=SIZE)
    frames[:, :, :12] = frames[:, :, -12:] = 0
    frames[:, :, 24:48, 110:150] = film([0], size=(40, 24), seed=5) > 0.5
    result = all_samples(interpolate(clip_of(frames))[2:9]).reshape(-1, *frames.shape[1:])
    assert np.abs(result[:, :, :11]).max() * 255 < 2
    assert psnr(result[:, :, 26:46, 112:148], frames[0, :, 26:46, 112:148]) > 35


@pytest.mark.parametrize("factor", [2, 3])
def test_the_flow_model_follows_motion_to_any_time(factor):
    truth = clip_of(film(np.arange(3 * factor) / factor, size=SIZE), vs.YUV420P8)
    result = interpolate(truth[::factor], model="flow", factor=factor)
    assert np.array_equal(all_samples(result[::factor]), all_samples(truth[::factor]))
    for n in range(1, 2 * factor):
        assert clip_psnr(result[n], truth[n], 8) > 40


def test_the_flow_model_stays_between_its_frames_where_nothing_can_be_followed():
    noise = np.random.default_rng(0).uniform(0.4, 0.6, (2, 3, 64, 96))
    middle = all_samples(interpolate(clip_of(noise), model="flow", scene_threshold=0)[1])
    assert np.abs(middle - 0.5).max() < 0.2


def test_the_shipped_weights_are_under_10_mb():
    assert sum((WEIGHTS / f"{name}.safetensors").stat().st_size for name in SHIPPED) < 10e6
