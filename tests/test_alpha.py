"""Alpha moves with its colour."""

from collections import Counter

import numpy as np
import pytest
import vapoursynth as vs
from clips import HEIGHT, WIDTH, all_samples, angles, blurry_clip, by_flow, clip_of, film, interpolate, psnr, with_props
from vapoursynth import core

from vsbin.models.checkpoint import save_checkpoint
from vsbin.models.paper.network import PaperBIN

DOWN, ACROSS = np.ogrid[:HEIGHT, :WIDTH]
INNER = np.s_[..., 8:-8, 8:-8]


def shape(times, shutter=0.0):
    """Two discs that move as the pan of `film` does."""

    def instant(time):
        x, y = ACROSS + 6 * time, DOWN + 2 * time
        return np.maximum(12.5 - np.hypot(x - 50, y - 30), 7.5 - np.hypot(x - 80, y - 44)).clip(0, 1)

    moments = ((np.arange(16) + 0.5) / 16 - 0.5) * shutter
    return np.stack([np.mean([instant(time + moment) for moment in moments], 0) for time in times])


def with_alpha(clip, alphas, alpha_format=vs.GRAYS):
    grey = core.std.ShufflePlanes(clip_of(np.stack([alphas] * 3, 1)), 0, vs.GRAY).std.RemoveFrameProps()
    return clip.std.ClipToProp(grey.resize.Point(format=alpha_format, range_in_s="full", range_s="full"), "_Alpha")


def alphas_of(clip):
    return all_samples(clip.std.PropToClip("_Alpha")).reshape(-1, clip.height, clip.width)


def flat(length, clip_format=vs.RGB24):
    return clip_of(np.ones((length, 3, HEIGHT, WIDTH)) * np.reshape([0.8, 0.3, 0.2], (3, 1, 1)), clip_format)


@pytest.mark.parametrize(("clip_format", "alpha_format"), [(vs.YUV420P8, vs.GRAY8), (vs.RGBS, vs.GRAYS)])
def test_alpha_is_deblurred_and_moved_with_the_colour(clip_format, alpha_format):
    blurred, truth = shape(range(5), 1), shape(np.arange(2, 7) / 2)
    result = core.bin.Interpolate(with_alpha(blurry_clip(5, clip_format), blurred, alpha_format), shutter=360)
    assert psnr(alphas_of(result[2:7]), truth) > psnr(blurred[1:4], truth[::2]) + 8
    colour = all_samples(clip_of(film(np.arange(2, 7) / 2), clip_format))
    plain = core.bin.Interpolate(blurry_clip(5, clip_format), shutter=360)
    assert psnr(all_samples(result[2:7]), colour) > psnr(all_samples(plain[2:7]), colour) - 1


@pytest.mark.parametrize("model", ["default", "fast", "flow"])
def test_alpha_alone_shows_the_motion_of_a_flat_colour(model):
    result = interpolate(with_alpha(flat(5), shape(range(5)), vs.GRAY16), model=model, deblur=0)
    assert psnr(alphas_of(result[3:6:2]), shape([1.5, 2.5])) > 34
    assert np.abs(all_samples(result) - all_samples(flat(1))).max() < 1.5 / 255


def test_a_small_fast_sprite_is_whole_between_its_places():
    def sprite(times):
        return np.stack([(5.5 - np.hypot(ACROSS - 16 - 16 * time, DOWN - 30)).clip(0, 1) for time in times])

    alphas = sprite(range(5))
    result = interpolate(with_alpha(clip_of(np.stack([alphas * 0.8] * 3, 1)), alphas), deblur=0)
    assert psnr(alphas_of(result[5]), sprite([2.5])) > 36


def test_beside_the_papers_network_alpha_moves_by_optical_flow(tmp_path):
    save_checkpoint(PaperBIN(2, "off", 4, 1), tmp_path / "bin.safetensors")
    clip = with_alpha(flat(4).std.Crop(right=6, bottom=2), shape(range(4))[:, :-2, :-6])
    assert (
        psnr(alphas_of(interpolate(clip, model=str(tmp_path / "bin.safetensors"))[3]), shape([1.5])[:, :-2, :-6]) > 34
    )


def test_the_shutter_is_found_from_alpha_alone():
    alphas = (film(range(6), 0.75).mean(1) - 0.35) * 3
    result = interpolate(with_alpha(flat(6), alphas.clip(0, 1)), factor=1)
    assert 200 < angles(result)[3] < 340


@pytest.mark.parametrize("arguments", [{"shutter": 360}, {"model": "flow"}, {"output_shutter": 360}], ids=str)
def test_a_matte_that_stands_still_stays_while_the_colour_moves(arguments):
    matte = (np.minimum(30 - abs(ACROSS - 48), 20 - abs(DOWN - 32)) / 4).clip(0, 1)
    result = interpolate(with_alpha(blurry_clip(4), np.stack([matte] * 4)), **arguments)
    assert np.abs(alphas_of(result[1:5]) - matte).max() < 0.02


def test_an_opaque_alpha_changes_no_colour_and_costs_few_steps(steps):
    clip = blurry_clip(4, vs.YUV420PS)
    plain, without = all_samples(interpolate(clip, shutter=360)), Counter(steps)
    steps.clear()
    result = interpolate(with_alpha(clip, np.ones((4, HEIGHT, WIDTH))), shutter=360)
    assert psnr(all_samples(result), plain) > 48
    # No network runs twice.
    assert {step: steps[step] for step in without} == without
    assert np.abs(alphas_of(result) - 1).max() < 1e-5


def test_with_dedup_a_frame_is_a_repeat_only_if_its_alpha_is():
    moving, on_twos = (with_alpha(flat(6), shape(times)) for times in (np.arange(6) / 2, np.arange(6) // 2))
    assert np.array_equal(alphas_of(by_flow(moving, dedup=1, factor=1)), alphas_of(moving))
    assert psnr(alphas_of(by_flow(on_twos, dedup=1, factor=1)[1:4:2]), shape([0.5, 1.5])) > 34


def test_output_shutter_blurs_alpha_too():
    result = interpolate(with_alpha(clip_of(film(range(5))), shape(range(5))), factor=1, output_shutter=360, deblur=0)
    assert psnr(alphas_of(result[2])[INNER], shape([2], 1)[INNER]) > 38


def test_alpha_that_comes_or_goes_parts_the_shots_and_one_of_another_size_is_refused():
    clip = clip_of(film(range(4)))
    result = by_flow(clip[:2] + with_alpha(clip[2:], shape([2, 3])))
    assert ["_Alpha" in result.get_frame(n).props for n in range(2, 6)] == [False, False, True, True]
    small = core.std.BlankClip(width=8, height=8, format=vs.GRAY8).get_frame(0)
    with pytest.raises(vs.Error, match=r"^Interpolate: frame 1 has an _Alpha that is not one grey plane"):
        by_flow(with_props(clip, 1, _Alpha=small)).get_frame(2)
