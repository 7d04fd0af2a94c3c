"""output_shutter, against true exposures."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
import vapoursynth as vs
from clips import (
    HEIGHT,
    WIDTH,
    all_samples,
    as_users_run_it,
    blurry_clip,
    by_flow,
    clip_of,
    each_interface,
    film,
    interpolate,
    psnr,
    samples,
    scratched,
)
from hypothesis import given
from hypothesis import strategies as st

from vsbin.filter.exposure import LONGEST_PIECE, pieces_of

INNER = np.s_[..., 8:-8, 16:-16]


def exposure(scene, moment, time):
    """In linear light."""
    return np.mean(scene(moment + ((np.arange(32) + 0.5) / 32 - 0.5) * time) ** 2.2, 0) ** (1 / 2.2)


def picture(clip, n):
    return all_samples(clip[n].resize.Bicubic(format=vs.RGBS)).reshape(3, clip.height, clip.width)


@each_interface
@pytest.mark.parametrize(
    ("arguments", "n", "moment", "time"),
    [
        ({"factor": 0.4, "output_shutter": 180}, 1, 2.5, 1.25),
        ({"factor": 2.5, "output_shutter": 360, "model": "fast"}, 6, 2.4, 0.4),
        ({"factor": 1, "output_shutter": 360, "model": "flow"}, 2, 2, 1),
        ({"factor": 0.25, "output_shutter": 360, "model": "flow"}, 1, 4, 4),
        ({"times": [5, 3, 2.25, 0], "output_shutter": 360, "model": "flow"}, 1, 3, 0.75),
        ({"factor": 1, "output_shutter": 360, "model": "flow"}, 0, 0, 1),
    ],
    ids=str,
)
def test_a_pan_looks_as_a_camera_would_have_shot_it(function, arguments, n, moment, time):
    result = function(clip_of(film(range(8))), backend="torch", **arguments)
    truth = exposure(film, moment, time)[INNER]
    assert psnr(picture(result, n)[INNER], truth) > max(44, psnr(film([moment])[0][INNER], truth) + 6)


def test_the_sources_own_blur_is_removed_first():
    clip, truth = blurry_clip(5, vs.RGBS), exposure(film, 2, 0.25)
    shorter, added = (interpolate(clip, factor=1, shutter=360, output_shutter=90, deblur=share) for share in (1, 0))
    assert psnr(picture(shorter, 2), truth) > psnr(picture(added, 2), truth) + 4


def lamp(times, speed, size=(256, 64)):
    """A small lamp that moves with a dim pan."""
    down, across = np.ogrid[: size[1], : size[0]]
    lit = np.stack([(2.5 - np.hypot(across - 128 + speed * (time - 2), down - 32)).clip(0, 1) for time in times])
    return np.maximum(film(times, velocity=(speed, 0), size=size) * 0.3, lit[:, None])


@pytest.mark.parametrize("speed", [12, 36])
def test_a_lamp_leaves_one_even_streak_as_bright_as_its_light_makes_it(speed):
    result = as_users_run_it(clip_of(lamp(range(5), speed), vs.YUV420P16), factor=1, output_shutter=360, deblur=0)
    streak = np.s_[1, 32, 132 - speed // 2 : 125 + speed // 2]
    truth = exposure(lambda times: lamp(times, speed), 2, 1)[streak]
    assert np.abs(picture(result, 2)[streak] / truth - 1).max() < 0.1


def test_a_moving_thing_spreads_over_a_still_background_and_a_caption_stays_sharp():
    text = cv2.putText(np.zeros((HEIGHT, WIDTH), np.uint8), "LAP 2/3", (14, 36), 0, 0.5, 1, 1) > 0
    down, across = np.ogrid[:HEIGHT, :WIDTH]

    def ball(times):
        cover = np.stack([(8.5 - np.hypot(across - 48 - 12 * (time - 3), down - 32)).clip(0, 1) for time in times])
        return film([0]) * 0.5 * (1 - cover[:, None]) + cover[:, None]

    def captioned(times):
        return np.where(text, 1, film(times))

    blurred, titled = (
        picture(as_users_run_it(clip_of(scene(np.arange(7))), factor=1, output_shutter=360, deblur=0), 3)
        for scene in (ball, captioned)
    )
    assert psnr(blurred, exposure(ball, 3, 1)) > 33
    assert np.abs(blurred - ball([3])[0])[..., :24].max() < 0.02
    assert titled[:, text].mean() > 0.95


@pytest.mark.parametrize(("name", "transfer"), [("YUV420P8", 1), ("YUV420P10", 16), ("RGB48", 18), ("GRAYS", 8)])
def test_what_stands_still_stays_as_it_was(name, transfer):
    clip = clip_of(film([0, 0, 0], size=(48, 32)), vs.PresetVideoFormat[name]).std.SetFrameProps(_Transfer=transfer)
    assert np.abs(all_samples(by_flow(clip, output_shutter=360)) - all_samples(clip[0])).max() < 1e-4


def test_a_large_frame_keeps_its_detail_across_the_motion():
    def lines(times):
        return film(times, velocity=(8, 0), size=(128, 608)) + 0.1 * (-1) ** np.arange(608)[:, None]

    result = interpolate(clip_of(lines(range(4))), model="fast", factor=1, output_shutter=240, deblur=0)
    assert psnr(picture(result, 1)[INNER], exposure(lines, 1, 2 / 3)[INNER]) > 40


def test_pq_is_blurred_in_its_own_light():
    def to_pq(light):
        return ((0.8359375 + 18.8515625 * light**0.1593) / (1 + 18.6875 * light**0.1593)) ** 78.84375

    light = film(np.linspace(-0.5, 4.5, 161)) ** 8 / 10
    result = by_flow(clip_of(to_pq(light[16::32])).std.SetFrameProps(_Transfer=16), factor=1, output_shutter=360)
    assert psnr(picture(result, 2)[INNER], to_pq(light[64:97].mean(0))[INNER]) > 44


def test_no_blur_crosses_a_cut_and_a_freeze_has_none():
    first, second = clip_of(film(range(4))), clip_of(film(range(4), seed=1))
    together, *apart = (by_flow(clip, factor=0.5, output_shutter=360) for clip in (first + second, first, second))
    assert np.array_equal(all_samples(together), all_samples(apart[0] + apart[1]))
    assert np.array_equal(all_samples(by_flow(first, times=[0, 2, 2], output_shutter=360)[1]), all_samples(first[2]))


def test_it_works_with_dedup_and_replace():
    def slow(times):
        return film(times, velocity=(3, 1))

    on_twos, whole = clip_of(slow(np.arange(8) // 2 * 2)), scratched(clip_of(slow(range(8))), [3])
    for clip, arguments in ((on_twos, {"dedup": 1}), (whole, {"replace": [3]})):
        result = by_flow(clip, factor=1, output_shutter=360, **arguments)
        assert psnr(picture(result, 3)[INNER], exposure(slow, 3, 1)[INNER]) > 42
        assert np.isfinite(all_samples(result[-2:])).all()


def test_each_source_frame_is_analysed_once_and_a_seek_gives_the_same_frame(steps):
    clip = blurry_clip(8, vs.YUV420PS, size=(48, 32), velocity=(3, 1))
    forward = all_samples(interpolate(clip, factor=0.5, output_shutter=360, model="fast"))
    # Each output frame has six pieces, and all else is once for each source frame or for the ends of the shot.
    assert max(steps.values()) <= 4 * 6
    sought = interpolate(clip, factor=0.5, output_shutter=360, model="fast").get_frame(2)
    assert np.array_equal(samples(sought), forward[2])


@given(moment=st.fractions(0, 12, max_denominator=30), time=st.fractions(0, 20, max_denominator=30).filter(bool))
def test_pieces_stay_in_their_shot_and_tile_the_exposure(moment, time):
    pieces = pieces_of(moment, time, 0, 11)
    assert all(0 <= piece.moment < 11 for piece in pieces)
    if time / 2 <= moment <= 11 - max(time / 2, Fraction(1, 2)):
        edges = [moment - time / 2 + time * Fraction(n, len(pieces)) for n in range(len(pieces))]
        assert [piece.moment - piece.length / 2 for piece in pieces] == edges
        assert {piece.length for piece in pieces} == {time / len(pieces)}
        assert pieces[0].length <= LONGEST_PIECE
