import numpy as np
import pytest
import vapoursynth as vs
from clips import (
    HEIGHT,
    WIDTH,
    all_samples,
    as_users_run_it,
    blurry_clip,
    clip_of,
    clip_psnr,
    film,
    interpolate,
    psnr,
    samples,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from vapoursynth import core

FORMATS = [
    *((name, {}) for name in ("YUV410P8", "YUV411P8", "YUV420P8", "YUV440P8", "YUV422P10", "YUV420P12", "YUV444P16")),
    *((name, {}) for name in ("YUV420PH", "YUV444PS", "RGB24", "RGB30", "RGB48", "RGBH", "RGBS")),
    *((name, {}) for name in ("GRAY8", "GRAY16", "GRAYS")),
    ("YUV420P8", {"matrix": 6, "range_s": "full"}),
    ("RGB24", {"range_s": "limited"}),
    ("YUV420P10", {"matrix": 9, "transfer_in": 16, "transfer": 16, "primaries_in": 9, "primaries": 9}),
    ("YUV420P10", {"matrix": 9, "transfer_in": 18, "transfer": 18, "primaries_in": 9, "primaries": 9}),
]
each_format = pytest.mark.parametrize(("name", "tags"), FORMATS, ids=str)


def full_of_noise(clip):
    """Every code value, legal or not, and chroma as sharp as it can be."""

    def fill(n, f):
        frame, rng = f.copy(), np.random.default_rng(0)
        for plane in map(np.asarray, frame):
            is_float = plane.dtype.kind == "f"
            plane[:] = (
                rng.uniform(-0.6, 1.4, plane.shape)
                if is_float
                else rng.integers(1 << f.format.bits_per_sample, size=plane.shape)
            )
        return frame

    return clip.std.ModifyFrame(clip, fill)


@each_format
def test_a_still_clip_comes_back_with_its_samples_and_properties(name, tags):
    clip = full_of_noise(clip_of(film([0, 0]), vs.PresetVideoFormat[name], **tags))
    clip = clip.std.SetFrameProps(MasteringDisplayMaxLuminance=1000.0, _AbsoluteTime=2.5, Note="kept")
    result = as_users_run_it(clip, shutter=360)
    assert (result.format.id, result.width, result.height) == (clip.format.id, clip.width, clip.height)
    assert np.abs(all_samples(result) - all_samples(clip[0])).max() < 0.25 / 255
    for n, frame in enumerate(result.frames()):
        changed = {"_DurationDen": 48, "BinShutter": 360, "BinSourceTime": n / 2, "_AbsoluteTime": 2.5 + n % 2 / 48}
        assert dict(frame.props) == dict(clip.get_frame(0).props) | changed


@pytest.fixture(scope="module")
def restored_in_rgb():
    source = film(range(5), 1.0)
    return source, all_samples(as_users_run_it(clip_of(source))).reshape(10, *source.shape[1:])


@each_format
def test_a_moving_clip_scores_as_it_does_in_rgb(name, tags, restored_in_rgb):
    source, in_rgb, truth = (
        clip_of(frames, vs.PresetVideoFormat[name], **tags) for frames in (*restored_in_rgb, film(np.arange(10) / 2))
    )
    assert clip_psnr(as_users_run_it(source)[2:7], truth[2:7]) > clip_psnr(in_rgb[2:7], truth[2:7]) - 0.3


def test_an_untagged_clip_gives_the_same_picture():
    clip = blurry_clip(3)
    untagged = clip.std.RemoveFrameProps()
    assert np.array_equal(all_samples(as_users_run_it(untagged)), all_samples(as_users_run_it(clip)))


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (3, 50), (37, 5), (33, 17)])
def test_odd_and_tiny_sizes(size):
    truth = clip_of(film(np.arange(6) / 2, velocity=(0.2, 0), size=size), vs.RGB24)
    assert clip_psnr(as_users_run_it(truth[::2], scene_threshold=0)[:5], truth[:5]) > 38


def test_sharpening_does_not_overshoot_the_legal_range():
    frames = (film(range(4)) > 0.5).astype(np.float32)
    clip = clip_of(frames, vs.GRAY8, range_s="limited")
    result = all_samples(as_users_run_it(clip, shutter=360)) * 255
    assert (result.min().round(), result.max().round()) == (16, 235)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e12, -1e12])
@pytest.mark.parametrize("threshold", [0, 0.48])
def test_one_broken_sample_spoils_no_other_frame(poison, threshold):
    frames = film(range(7), 1.0)
    frames[3, 1, 40, 77] = poison
    clip = clip_of(frames)
    result = as_users_run_it(clip, scene_threshold=threshold)
    assert np.array_equal(all_samples(result[:6]), all_samples(as_users_run_it(clip[:3])))
    assert np.array_equal(all_samples(result[8:]), all_samples(as_users_run_it(clip[4:])))
    assert np.array_equal(samples(result.get_frame(6)), frames[3].astype(np.float32).ravel(), equal_nan=True)


@pytest.mark.parametrize("poison", [np.nan, 1e12])
def test_one_broken_sample_of_alpha_spoils_no_other_frame(poison):
    opacity = film(range(7), seed=3)
    opacity[3, :, 40, 77] = poison
    alpha = core.std.ShufflePlanes(clip_of(opacity), 0, vs.GRAY)
    clip = core.std.ClipToProp(blurry_clip(7, vs.RGBS), alpha, "_Alpha")
    result, before, after = (as_users_run_it(part).std.PropToClip("_Alpha") for part in (clip, clip[:3], clip[4:]))
    assert np.array_equal(all_samples(result[:6] + result[8:]), all_samples(before + after))


@pytest.mark.parametrize("has_durations", [True, False])
def test_each_frame_has_its_own_absolute_time(has_durations):
    frames = blurry_clip(3)
    clip = core.std.Splice([frames[n].std.SetFrameProps(_AbsoluteTime=10 + n / 24) for n in range(3)])
    clip = clip if has_durations else clip.std.RemoveFrameProps(["_DurationNum", "_DurationDen"])
    times = [frame.props["_AbsoluteTime"] for frame in as_users_run_it(clip, fpsnum=60).frames()]
    assert np.allclose(times, 10 + np.arange(8) / 60)


@pytest.mark.parametrize("model", ["default", "fast"])
def test_float_light_far_above_white_is_deblurred_as_well_as_any(model):
    blurry, truth = film(range(5), 1.0), film(np.arange(2, 7) / 2).reshape(5, -1)

    def score(light):
        return psnr(all_samples(as_users_run_it(clip_of(blurry * light), model=model, shutter=360)[2:7]) / light, truth)

    assert min(score(2), score(40)) > score(1) - 1


def test_float_light_far_above_white_is_kept():
    truth = film(np.arange(6) / 2) * 40
    result = all_samples(as_users_run_it(clip_of(truth[::2]))[:5])
    assert psnr(result / 40, truth[:5].reshape(5, -1) / 40) > 30


def with_lamps(times):
    """Linear light: a dim pan, and small lamps at 50 times white that move with it."""
    light, (down, across) = film(times, velocity=(4, 0)) ** 2.2 * 0.4, np.ogrid[:HEIGHT, :WIDTH]
    for frame, time in zip(light, times, strict=True):
        for x, y in ((40, 20), (66, 44)):
            frame += 50 * (3 - np.hypot(across - x + 4 * time, down - y)).clip(0, 1)
    return light


@pytest.mark.parametrize("tags", [{"_Transfer": 8}, {}], ids=str)
def test_lamps_keep_their_light_and_get_no_black_specks(tags):
    truth = with_lamps(np.arange(7) / 2)
    result = all_samples(as_users_run_it(clip_of(truth[::2]).std.SetFrameProps(**tags))[:7]).reshape(truth.shape)
    assert np.allclose(result.sum((1, 2, 3)), truth.sum((1, 2, 3)), rtol=0.2)
    shown, right = (light[..., 8:-8].clip(0, 1) ** (1 / 2.2) for light in (result, truth))
    assert (shown - right).min() > -0.25
    assert psnr(shown, right) > 38


def test_a_spark_keeps_its_light_and_changes_nothing_far_from_it():
    frames = film(range(5), 1.0)
    clean = all_samples(as_users_run_it(clip_of(frames), shutter=360)).reshape(10, *frames.shape[1:])
    frames[2, :, 30:33, 10:13] = 500
    result = all_samples(as_users_run_it(clip_of(frames), shutter=360)).reshape(clean.shape)
    assert result[4].max() > 250
    assert min(map(psnr, result[..., 56:], clean[..., 56:])) > 40


@settings(max_examples=25)
@given(
    name=st.sampled_from(["RGBS", "RGBH", "YUV420PS", "GRAYS"]),
    transfer=st.sampled_from([2, 8]),
    gains=st.lists(st.sampled_from([0, 1e-6, 1, 1, 30, 999, -999, 6e4]), min_size=3, max_size=3),
    speck=st.sampled_from([0, 300, 1000, -1000]),
    model=st.sampled_from(["default", "fast"]),
)
def test_finite_in_finite_out(name, transfer, gains, speck, model):
    frames = film(range(3), 1.0, (3, 1), (32, 32)) * np.reshape(gains, (3, 1, 1, 1))
    frames[1, 0, 9:12, 9:12] = speck
    clip = clip_of(frames, vs.PresetVideoFormat[name]).std.SetFrameProps(_Transfer=transfer)
    assert np.isfinite(all_samples(interpolate(clip, model=model, shutter=360, scene_threshold=0)[:4])).all()
