"""Level 2 on video as a camera and a codec make it: blurred in linear light, noisy, and starved of chroma."""

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, as_users_run_it, clip_of, film, interpolate, psnr, through_x264
from vapoursynth import core

from vsbin.models.catalogue import find_model
from vsbin.models.guided.camera.linear_light import ODDS
from vsbin.models.guided.level2.chroma import GAIN, ChromaDeblur
from vsbin.models.guided.level2.neighbours import side_by_side
from vsbin.stream.plan import FRAME
from vsbin.training.unrolled import by_frame, unroll

SIZE, LENGTH, SHUTTER = (160, 112), 11, 0.6


def sharp(times, seed):
    """Bold, since only at a strong edge does a blur of light differ."""
    return (film(times, velocity=(11, 4), size=SIZE, seed=seed) * 2.5 - 0.75).clip(0.03, 0.97)


def blurred(gamma, seed):
    moments = ((np.arange(12) + 0.5) / 12 - 0.5) * SHUTTER
    return np.stack([(sharp(time + moments, seed) ** gamma).mean(0) ** (1 / gamma) for time in range(LENGTH)])


def judged(frames):
    """The belief in a blur of light, and the damage, for the middle frame."""
    luma = torch.from_numpy(np.float32(frames[None, :, 1:2]))
    chroma = torch.zeros(1, LENGTH, 2, SIZE[1] // 2, SIZE[0] // 2)
    supplied = {
        FRAME: by_frame(0, luma=luma, chroma=chroma),
        "shutter": {LENGTH // 2: {"shutter": torch.full((1,) * 4, SHUTTER)}},
    }
    with torch.no_grad():
        made = unroll(find_model("default").build(), supplied, dict.fromkeys(("linear_light", "noise"), (LENGTH // 2,)))
    return torch.sigmoid(ODDS * made["linear_light"][LENGTH // 2]["odds"]).item(), made["noise"][LENGTH // 2][
        "level"
    ].item()


@pytest.mark.parametrize("codes", [0, 0.5, 4])
@pytest.mark.parametrize("seed", range(3))
def test_a_blur_of_light_is_told_from_one_of_coded_values_whatever_the_noise(seed, codes):
    noise = np.random.default_rng(seed).normal(0, codes / 255, (LENGTH, 3, *SIZE[::-1]))
    assert judged(blurred(1, seed) + noise)[0] < 0.5 < judged(blurred(2.2, seed) + noise)[0]


def test_more_noise_is_judged_as_more_damage():
    frames = blurred(2.2, 0)
    noise = np.random.default_rng(0).normal(0, 1 / 255, frames.shape)
    assert np.diff([judged(frames + noise * codes)[1] for codes in (0.3, 1.5, 5)]).min() > 0.1


def test_the_excess_of_a_blur_of_light_is_taken_out():
    truth, source = (clip_of(frames)[3:-3] for frames in (sharp(range(LENGTH), 0), blurred(2.2, 0)))
    result = as_users_run_it(clip_of(blurred(2.2, 0)), factor=1)[3:-3]
    before, after = ((all_samples(clip) - all_samples(truth)).mean() for clip in (source, result))
    assert abs(after) < before / 3


def test_noisy_blended_frames_are_not_darkened_as_a_blur_of_light_would_be():
    noise = np.random.default_rng(0).normal(0, 3 / 255, (LENGTH, 3, *SIZE[::-1]))
    excess = (blurred(2.2, 0) - blurred(1, 0)).mean()
    result = as_users_run_it(clip_of(blurred(1, 0) + noise), factor=1)[3:-3]
    assert abs((all_samples(result) - all_samples(clip_of(sharp(range(LENGTH), 0))[3:-3])).mean()) < excess / 3


@pytest.fixture(scope="module")
def half_still(tmp_path_factory):
    """Compressed, and its truth. The upper half moves."""
    truth, frames = sharp(range(LENGTH), 0), blurred(2.2, 0)
    truth, frames = (np.concatenate([each, truth[:1].repeat(LENGTH, 0)], 2) for each in (truth, frames))
    path = tmp_path_factory.mktemp("camera") / "in.mkv"
    return through_x264(clip_of(frames, vs.YUV420P8), path, 22), clip_of(truth, vs.YUV420P8)


def colour_psnr(first, second, **crop):
    return psnr(
        *(all_samples(core.std.ShufflePlanes(clip[3:-3], 1, vs.GRAY).std.Crop(**crop)) for clip in (first, second))
    )


def test_compressed_colour_gains_where_it_moves(half_still):
    source, truth = half_still
    gain = colour_psnr(as_users_run_it(source, factor=1), truth, bottom=64) - colour_psnr(source, truth, bottom=64)
    assert gain > 1.5


def test_colour_is_better_for_its_deconvolution(half_still, monkeypatch):
    source, truth = half_still
    deconvolved = colour_psnr(interpolate(source, factor=1), truth, bottom=64)
    monkeypatch.setattr(
        ChromaDeblur, "_deconvolved", lambda self, chroma, correction, *others: side_by_side(correction) / GAIN
    )
    assert deconvolved > colour_psnr(interpolate(source, factor=1), truth, bottom=64) + 0.1


def test_still_colour_stays_as_it_was(half_still):
    source, _ = half_still
    assert colour_psnr(as_users_run_it(source, factor=1), source, top=80) > 55


def test_a_black_and_white_film_gains_no_colour(tmp_path):
    source = through_x264(clip_of(blurred(2.2, 0)[:, [1, 1, 1]], vs.YUV420P8), tmp_path / "in.mkv", 22)
    result = as_users_run_it(source)
    assert not np.array_equal(all_samples(result[::2]), all_samples(source))
    assert not any(np.ptp(all_samples(core.std.ShufflePlanes(result, plane, vs.GRAY))) for plane in (1, 2))
