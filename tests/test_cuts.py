import numpy as np
import pytest
import vapoursynth as vs
from clips import SHARED, all_samples, blurry_clip, clip_of, film, interpolate, needs_shared, with_props
from vapoursynth import core

SIZE = (256, 144)


def cuts_in(clip, **arguments):
    """The source frames that a cut follows. These arguments run no network."""
    result = interpolate(clip, model="flow", factor=1, **arguments)
    return [n for n, frame in enumerate(result.frames()) if frame.props.get("_SceneChangeNext")]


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


@needs_shared
def test_the_cuts_of_a_real_film_and_no_others():
    def source(name):
        return core.bs.VideoSource(str(SHARED / "footage/real" / name), cachemode=0, showprogress=False)

    # Model-labelled, from pictures of the frames on each side.
    assert cuts_in(source("cuts_tears_of_steel.webm")[:1000]) == [51, 121, 157, 220, 308, 714, 787, 871, 900, 986]
    assert cuts_in(source("bmx_pan.mp4")) == cuts_in(source("kitten_handheld.mp4")) == []
