import cv2
import numpy as np
import pytest
import vapoursynth as vs
from clips import SHARED, all_samples, blurry_clip, clip_of, film, frames_of, interpolate, needs_shared, with_props
from hypothesis import given
from hypothesis import strategies as st
from vapoursynth import core

from vsbin.likeness import CONTEXT, THUMBNAIL, Unlikeness, cut_score, unlikeness

SIZE = (256, 144)


def cuts_in(clip, **arguments):
    """The source frames that a cut follows. These arguments run no network."""
    result = interpolate(clip, model="flow", factor=1, **arguments)
    return [n for n, frame in enumerate(frames_of(result)) if frame.props.get("_SceneChangeNext")]


def test_nothing_crosses_a_cut():
    shots = [blurry_clip(4), blurry_clip(1, seed=1), blurry_clip(3, seed=2, velocity=(-4, 3))]
    together = interpolate(core.std.Splice(shots))
    assert np.array_equal(all_samples(together), all_samples(core.std.Splice([interpolate(shot) for shot in shots])))
    assert np.array_equal(all_samples(together[6]), all_samples(together[7]))
    props = [frame.props for frame in together.frames()]
    assert [n for n, frame in enumerate(props) if frame.get("_SceneChangeNext")] == [7, 9]
    assert [n for n, frame in enumerate(props) if frame.get("_SceneChangePrev")] == [8, 10]


@pytest.mark.parametrize(("index", "name"), [(2, "_SceneChangeNext"), (3, "_SceneChangePrev")])
@pytest.mark.parametrize("arguments", [{}, {"scene_threshold": 0}])
def test_a_cut_marked_upstream_is_honoured(index, name, arguments):
    clip = blurry_clip(5)
    result = interpolate(with_props(clip, index, **{name: 1}), **arguments)
    assert np.array_equal(all_samples(result), all_samples(interpolate(clip[:3]) + interpolate(clip[3:])))
    assert [n for n, frame in enumerate(result.frames()) if frame.props.get(name)] == [index + 3]


def test_a_threshold_of_0_finds_no_cut():
    clip = blurry_clip(2) + blurry_clip(2, seed=1)
    assert (cuts_in(clip), cuts_in(clip, scene_threshold=0)) == ([1], [])


@pytest.mark.parametrize("seed", range(1, 4))
def test_cuts_are_found_inside_a_letterbox_in_the_dark_and_from_black(seed):
    frames = np.concatenate([film(range(3), size=SIZE), film(range(3), size=SIZE, seed=seed)])
    boxed = np.pad(frames, ((0, 0), (0, 0), (24, 24), (0, 0)))
    from_black = frames * (np.arange(6) > 2).reshape(-1, 1, 1, 1)
    assert [cuts_in(clip_of(each, vs.YUV420P8)) for each in (boxed, frames * 0.3, from_black)] == [[2]] * 3


@pytest.mark.parametrize(
    ("velocity", "gains"),
    [((50, 10), [1] * 6), ((5, 0), [1, 1, 2, 1, 1]), ((5, 0), np.linspace(0, 1, 12)), ((5, 0), np.linspace(1, 0, 12))],
    ids=["fast pan", "flash", "fade in", "fade out"],
)
def test_what_is_no_cut(velocity, gains):
    frames = film(range(len(gains)), 0.5, velocity, SIZE) * np.reshape(gains, (-1, 1, 1, 1))
    assert cuts_in(clip_of(frames.clip(0, 1), vs.YUV420P8)) == []


def with_figure(frames, places, seed=5):
    """A disc of another painting, with a picture and a centre for each frame."""
    down, across = np.ogrid[: SIZE[1], : SIZE[0]]
    for frame, (time, x) in zip(frames, places, strict=True):
        figure = np.roll(film([time], size=SIZE, seed=seed)[0], x, 2)
        frame[:] = np.where(np.hypot(across - x, down - 80) < 40, figure, frame)
    return frames


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_cut_on_the_same_set_is_found_and_a_dash_across_it_is_not(seed):
    def on_the_set(places):
        return cuts_in(clip_of(with_figure(film([0] * 8, size=SIZE, seed=seed), places), vs.YUV420P8))

    assert on_the_set([(0, 60 + n) for n in range(4)] + [(20, 170 + n) for n in range(4)]) == [3]
    assert on_the_set([(0, x) for x in (40, 41, 45, 65, 100, 135, 160, 165)]) == []


@pytest.mark.parametrize("gain", [1, 0.08])
def test_a_quick_montage_in_black_and_white_is_cut_at_any_brightness(gain):
    lengths = [3, 2, 4, 2, 3]
    shots = [film(range(length), size=SIZE, seed=seed) for seed, length in enumerate(lengths)]
    frames = np.concatenate(shots).mean(1, keepdims=True) * gain + np.random.default_rng(0).normal(0, 0.002, SIZE[::-1])
    assert cuts_in(clip_of(frames.repeat(3, 1), vs.GRAY8)) == [2, 4, 8, 10]


@pytest.mark.parametrize("velocity", [(16, 0), (0, 12), (25, 10)])
@pytest.mark.parametrize("hold", [1, 3])
def test_a_plain_shape_that_crosses_black_is_no_cut(velocity, hold):
    frames = np.zeros((7, 3, SIZE[1], SIZE[0]))
    for n, frame in enumerate(frames):
        frame[:, 10 + n * velocity[1] :][:, :40, 20 + n * velocity[0] :][..., :60] = 0.9
    assert cuts_in(clip_of(frames.repeat(hold, 0), vs.YUV420P8)) == []


@pytest.mark.parametrize("distance", [3, 11, 21, 36, 53])
def test_a_lone_step_of_a_pan_is_no_cut(distance):
    assert cuts_in(clip_of(film([1, 1, 2, 2], velocity=(distance, distance / 3), size=SIZE), vs.YUV420P8)) == []


def test_a_caption_or_a_lamp_that_comes_on_is_no_cut():
    captioned, lit = (film(range(8), velocity=(3, 0), size=SIZE) for _ in range(2))
    for plane in captioned[4:].reshape(-1, *SIZE[::-1]):
        text = cv2.putText(np.zeros(plane.shape, np.uint8), "Mind the gap, please", (40, 130), 0, 0.5, 1, 1)
        plane[text > 0] = 1
    lit[4:] *= 1 + 0.6 * np.exp(-np.square((np.arange(SIZE[0]) - 60) / 50))
    assert cuts_in(clip_of(captioned, vs.YUV420P8)) == cuts_in(clip_of(lit.clip(0, 1), vs.YUV420P8)) == []


@given(seeds=st.tuples(*[st.integers(0, 4)] * 2), gains=st.tuples(*[st.sampled_from([0, 1e-3, 0.1, 1, 900])] * 2))
def test_any_two_pictures_score_from_0_to_1(seeds, gains):
    first, second = (
        film([0], size=THUMBNAIL[::-1], seed=seed)[0] * gain for seed, gain in zip(seeds, gains, strict=True)
    )
    pair = unlikeness(first, second)
    assert 0 <= cut_score([Unlikeness()] * CONTEXT + [pair] + [Unlikeness()] * CONTEXT) <= 1
    assert unlikeness(first, first) == Unlikeness()


@needs_shared
def test_the_cuts_of_a_real_film_and_no_others():
    def source(name):
        return core.bs.VideoSource(str(SHARED / "footage/real" / name), cachemode=0, showprogress=False)

    # Model-labelled, from pictures of the frames on each side.
    assert cuts_in(source("cuts_tears_of_steel.webm")[:1000]) == [51, 121, 157, 220, 308, 714, 787, 871, 900, 986]
    assert cuts_in(source("bmx_pan.mp4")) == cuts_in(source("kitten_handheld.mp4")) == []
