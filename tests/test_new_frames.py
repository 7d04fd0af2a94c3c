"""Scenes on which interpolators are known to fail. All are sharp, and most are grey and drawn over a pan."""

import cv2
import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, as_users_run_it, clip_of, film, known_failure, psnr

SIZE = (160, 112)
Y, X = np.mgrid[: SIZE[1], : SIZE[0]]
LENGTH = 6
NEW = (3, 5, 7)
INNER = np.s_[16:-16, 24:-24]

both_models = pytest.mark.parametrize("model", ["default", "fast"])


def pan(velocity, time):
    return film([time], velocity=velocity, size=SIZE, seed=4)[0].mean(0) * 0.8


def over(back, cover):
    return back + cover * (1 - back)


def words(text, scale, thickness, origin):
    sheet = np.zeros(X.shape, np.uint8)
    cv2.putText(sheet, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, thickness, cv2.LINE_AA)
    return sheet / 255


def doubled(scene, model="default"):
    frames = np.stack([[scene(time)] * 3 for time in range(LENGTH)]).clip(0, 1)
    result = as_users_run_it(clip_of(frames, vs.GRAY8, range_s="full"), model=model)
    return all_samples(result).reshape(-1, *X.shape)


def worst(result, scene, where=INNER, frames=NEW):
    return min(psnr(result[n][where], scene(n / 2)[where]) for n in frames)


def contrast(back, cover):
    """The share of a thing's contrast that new frames have at its true place."""
    result, full = doubled(lambda time: over(back(time), cover(time))), cover(0).max()
    shares = [((result[n] - back(n / 2)) / (1 - back(n / 2)))[cover(n / 2) == full].mean() for n in NEW]
    return np.mean(shares) / full


@both_models
def test_thin_still_text_holds_over_a_pan(model):
    cover = words("Platform 12, 09:45", 0.45, 1, (14, 60))

    def scene(time):
        return over(pan((7, 2), time), cover)

    assert worst(doubled(scene, model), scene, cover > 0.8) > 32


@both_models
def test_a_see_through_logo_holds_over_a_pan(model):
    cover = words("N24", 1.2, 4, (45, 70)) * 0.4

    def scene(time):
        return over(pan((7, 2), time), cover)

    assert worst(doubled(scene, model), scene, cv2.dilate(cover, np.ones((9, 9))) > 0) > 32


@both_models
def test_credits_scroll_whole(model):
    lines = ["Camera  Ida Brun", "Sound  Oleg Maas", "Cut  Yuki Tanner", "Light  Remy Voss", "Grip  Ana Quill"]

    def scene(time):
        return sum(words(line, 0.45, 1, (18, 30 + 25 * row - round(10 * time))) for row, line in enumerate(lines))

    assert worst(doubled(scene, model), scene) > 28


def test_credits_scroll_whole_over_a_pan():
    lines = ["Camera  Ida Brun", "Sound  Oleg Maas", "Cut  Yuki Tanner", "Light  Remy Voss"]

    def cover(time):
        return sum(words(line, 0.45, 1, (18, 35 + 28 * row - round(4 * time))) for row, line in enumerate(lines))

    def scene(time):
        return over(pan((9, 0), time), cover(time))

    result = doubled(scene)
    assert min(worst(result, scene, cover(n / 2) > 0.7, [n]) for n in NEW) > 25


def test_a_caption_that_changes_dissolves_in_place():
    old, new = (words(line, 0.5, 2, (10, 70)) for line in ("Who is there?", "Only the post."))
    result = doubled(lambda time: over(pan((6, 1), time), old if time < 3 else new))
    assert worst(result, lambda time: over(pan((6, 1), time), (old + new) / 2), old + new > 0.5, [5]) > 25


@both_models
def test_motion_that_only_colour_shows_is_followed(model):
    def scene(time):
        disc = (18 - np.hypot(X - 35 - 14 * time, Y - 56)).clip(0, 1)
        # Red on green, of one luma.
        return np.reshape([0.25, 0.55, 0.4], (3, 1, 1)) + np.reshape([0.55, -0.1635, 0], (3, 1, 1)) * disc

    truth = np.float32([scene(n / 2) for n in range(2 * LENGTH)])
    result = all_samples(as_users_run_it(clip_of(truth[::2]), model=model)).reshape(truth.shape)
    for n in NEW:
        assert psnr(result[n], truth[n]) > psnr((truth[n - 1] + truth[n + 1]) / 2, truth[n]) + 8


@pytest.mark.parametrize(("period", "speed", "slant"), [(9, 2, 0), (11, -3, 0.2), (14, 3, 1.4)])
def test_stripes_take_the_shortest_motion(period, speed, slant):
    def scene(time):
        return 0.5 + 0.35 * np.sin((X * np.cos(slant) + Y * np.sin(slant) + speed * time) * 2 * np.pi / period)

    assert worst(doubled(scene), scene) > 28


@both_models
@pytest.mark.parametrize(
    "scene",
    [
        lambda time: 0.5 + 0.35 * np.sin((X + 2.5 * time) * 2 * np.pi / 15),
        lambda time: cv2.GaussianBlur(pan((5, 1), time), (0, 0), 1.8),
        lambda time: pan((5, 1), time) * (time + 2) / 7,
    ],
    ids=["soft stripes", "defocus", "fade"],
)
def test_what_is_no_motion_blur_is_left_alone(scene, model):
    assert worst(doubled(scene, model), scene, frames=(2, 4, 6)) > 48


@both_models
def test_a_flash_does_not_move_the_frames_beside_it(model):
    result = doubled(lambda time: over(pan((6, 1), time), 0.55 * (time == 3)), model)
    for n in (5, 7):
        details = [
            (each - cv2.GaussianBlur(each, (0, 0), 3))[INNER].ravel() for each in (result[n], pan((6, 1), n / 2))
        ]
        assert np.corrcoef(*details)[0, 1] > 0.9


def test_a_small_fast_ball_stays_one_ball():
    def disc(time):
        return (5 - np.hypot(X - 30 - 17 * time, Y - 70 + 5 * time)).clip(0, 1)

    assert contrast(lambda _: pan((0, 0), 0), disc) > 0.7


def test_a_thin_ring_holds_before_a_moving_background():
    def ring(time):
        return 0.3 * (1.6 - abs(np.hypot(X - 70 - 3 * time, Y - 56) - 32)).clip(0, 1)

    assert contrast(lambda time: pan((11, 0), time), ring) > 0.8


def test_a_small_fast_ball_keeps_its_colour_and_leaves_no_ghost():
    def scene(time):
        disc = (6 - np.hypot(X - 30 - 18 * time, Y - 60 + 2 * time)).clip(0, 1)
        return pan((0, 0), 0) * (1 - disc) + np.reshape([0.9, 0.85, 0.1], (3, 1, 1)) * disc

    truth = np.float32([scene(n / 2) for n in range(2 * LENGTH)])
    result = all_samples(as_users_run_it(clip_of(truth[::2]))).reshape(truth.shape)
    for n in NEW:
        double_image = (truth[n - 1] + truth[n + 1]) / 2
        assert psnr(result[n], truth[n]) > psnr(double_image, truth[n]) + 8


@pytest.mark.parametrize("model", ["default", known_failure("some of the mix stays, at 22 dB", "fast")])
def test_where_nothing_can_be_followed_the_nearer_frame_stands_and_only_there(model):
    def scene(time):
        picture = film([time], velocity=(4, 0), size=(320, 160), seed=4)[0]
        picture[..., 160:] = film([0], size=(160, 160), seed=10 + int(time))[0] * 2 - 0.5
        return picture.clip(0, 1)

    source = np.float32([scene(time) for time in range(LENGTH)])
    result = as_users_run_it(clip_of(source), model=model, factor=3, shutter=0, scene_threshold=0)
    lost, followed = np.s_[:, 24:-24, 200:-24], np.s_[:, 24:-24, 24:112]
    for n, nearer in ((7, 2), (8, 3)):
        picture = all_samples(result[n]).reshape(source[0].shape)
        assert psnr(picture[lost], source[nearer][lost]) > 30
        assert psnr(picture[followed], scene(n / 3)[followed]) > 37


@both_models
@pytest.mark.parametrize("codes", [0, 3, 6])
def test_new_frames_have_the_grain_of_the_others_and_no_more(codes, model):
    def soft(time):
        return cv2.GaussianBlur(pan((1.5, 0.5), time), (0, 0), 4)

    rng = np.random.default_rng(0)
    result = doubled(lambda time: soft(time) + rng.normal(0, codes / 255, X.shape), model)
    for n in NEW:
        assert 0.75 * codes <= (result[n] - soft(n / 2))[INNER].std() * 255 < 1.2 * codes + 0.5
