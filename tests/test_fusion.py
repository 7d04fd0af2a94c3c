"""Handheld video, in which a smeared frame has sharper ones nearby."""

import cv2
import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, angles, as_users_run_it, clip_of, clip_psnr, film, interpolate, known_failure, psnr

from vsbin.models.catalogue import find_model
from vsbin.models.guided.level2.fusion import Fusion
from vsbin.stream.plan import FRAME
from vsbin.training.unrolled import by_frame, unroll

SIZE, LENGTH, MIDDLE = (160, 112), 9, 4


def filmed(place, shutter, seed=0):
    """`place` gives the camera's x and y at a time. There is sensor noise, unless the shutter is 0."""

    def instant(time):
        return film([1], velocity=np.add(place(time), 90), size=SIZE, seed=seed)[0]

    moments = ((np.arange(16) + 0.5) / 16 - 0.5) * shutter if shutter else [0]
    frames = np.stack([np.mean([instant(time + moment) for moment in moments], 0) for time in range(LENGTH)])
    return frames + np.random.default_rng(seed).normal(0, bool(shutter) / 255, frames[:, :1].shape)


def shaking(time):
    """Fastest at the middle frame."""
    return 22 * np.sin(1.1 * (time - MIDDLE)), 9 * np.sin(0.7 * (time - MIDDLE))


@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_state_brings_a_smeared_frame_its_neighbours_detail(model, monkeypatch):
    source, truth = (clip_of(filmed(shaking, shutter), vs.YUV420P8) for shutter in (0.5, 0))

    def score():
        return clip_psnr(interpolate(source, factor=1, shutter=180, model=model)[MIDDLE], truth[MIDDLE], 24)

    fused, carried = score(), Fusion.carried
    monkeypatch.setattr(Fusion, "carried", lambda *arguments: [weight * 0 for weight in carried(*arguments)])
    assert fused > score() + 1


def test_nothing_is_pasted_in_from_another_moment():
    frames, spot = filmed(shaking, 0.5), np.s_[:, 44:68, 68:92]
    marked = frames.copy()
    # A thing that only the sharpest neighbour shows, where it would land on the middle of the frame.
    marked[MIDDLE + 1, :, 38:62, 48:72] = 0.95
    plain, result = (
        all_samples(as_users_run_it(clip_of(each), factor=1, shutter=180)[MIDDLE]).reshape(frames[0].shape)
        for each in (frames, marked)
    )
    assert abs((result - plain)[spot].mean()) < 0.01


@pytest.mark.parametrize(
    ("across", "down", "smear"), [(8, 2, 7), known_failure("it opens the shutter of a whole slow shot", 3, 1, 9)]
)
def test_one_smeared_frame_of_a_sharp_shot_is_mended_unless_the_shutter_is_given_as_0(across, down, smear):
    truth = filmed(lambda time: (across * time, down * time), 0)
    frames = truth.copy()
    frames[MIDDLE] = filmed(lambda time: (across * MIDDLE + smear * (time - MIDDLE), down * MIDDLE), 1)[MIDDLE]
    source, truth = (clip_of(each, vs.YUV420P8) for each in (frames, truth))
    result = as_users_run_it(source, factor=1)
    assert not angles(result).any()
    assert clip_psnr(result[MIDDLE], truth[MIDDLE], 16) > clip_psnr(source[MIDDLE], truth[MIDDLE], 16) + 1
    assert np.array_equal(*(np.delete(all_samples(clip), MIDDLE, 0) for clip in (result, source)))
    assert np.array_equal(all_samples(as_users_run_it(source, factor=1, shutter=0)), all_samples(source))


@pytest.mark.parametrize("smear", [6, 10])
def test_a_smeared_frames_own_shutter_is_near_the_true_one(smear):
    frames = filmed(lambda time: (24 * time, 0), 0)
    frames[MIDDLE] = filmed(lambda time: (24 * MIDDLE + smear * (time - MIDDLE), 0), 1)[MIDDLE]
    planes = torch.tensor(frames[None, :, :1], dtype=torch.float32)
    supplied = {
        FRAME: by_frame(0, luma=planes, chroma=torch.zeros(1, LENGTH, 2, SIZE[1] // 2, SIZE[0] // 2)),
        "shutter_estimate": {MIDDLE: {"shutter": torch.zeros(1, 1, 1, 1)}},
    }
    with torch.no_grad():
        known = unroll(find_model("default").build(), supplied, {"frame_shutter": [MIDDLE]})
    assert known["frame_shutter"][MIDDLE]["shutter"].item() == pytest.approx(smear / 24, rel=0.35)


def test_grain_does_not_freeze():
    frames = film(range(LENGTH), 0.5, (4, 0), SIZE)
    grain = np.random.default_rng(0).normal(0, 4 / 255, frames[:, :1].shape)
    clean, grainy = (
        all_samples(as_users_run_it(clip_of(each), factor=1, shutter=180)[MIDDLE : MIDDLE + 2]).reshape(2, 3, -1, 160)
        for each in (frames, frames + grain)
    )
    first, second = (grainy - clean)[:, 1, 16:-16]
    assert np.corrcoef(first[:, 20:-16].ravel(), second[:, 16:-20].ravel())[0, 1] < 0.5


def title(time):
    sheet = np.zeros(SIZE[::-1], np.uint8)
    cv2.putText(sheet, "Mill 8", (18, 70), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 255, 4, cv2.LINE_AA)
    return cv2.warpAffine(np.float32(sheet / 255), np.c_[np.eye(2), np.multiply(shaking(time), 0.7)], SIZE)


def bars(time):
    (y, x), (across, down) = np.mgrid[: SIZE[1], : SIZE[0]], np.multiply(shaking(time), 0.7)
    return (((x + across) % 17 < 6) & ((y + down) % 44 < 28)).astype(float)


@pytest.mark.parametrize("scene", [title, known_failure("repeating bars gain only 1.8 dB", bars)])
def test_white_that_shakes_over_black_is_deblurred_and_does_not_break_up(scene):
    moments = np.linspace(-0.33, 0.33, 21)
    blurred = np.stack([[np.mean([scene(t + each) for each in moments], 0) ** (1 / 2.2)] * 3 for t in range(LENGTH)])
    result = all_samples(as_users_run_it(clip_of(blurred), factor=1, shutter=240)).reshape(blurred.shape)
    assert np.abs(result - 0.5).max() < 1.5
    truth = np.stack([[scene(time)] for time in range(LENGTH)])
    assert psnr(result.clip(0, 1), truth) > psnr(blurred, truth) + 2
