"""BinUseShutter and BinUseDeblur."""

import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, angles, blurry_clip, by_flow, each_interface, interpolate, samples, with_props
from vapoursynth import core

SIZE = (64, 48)
PROPERTY = {"shutter": "BinUseShutter", "deblur": "BinUseDeblur"}


def asking(clip, arguments):
    return clip.std.SetFrameProps(**{PROPERTY[name]: value for name, value in arguments.items()})


@each_interface
@pytest.mark.parametrize(
    ("usual", "own"),
    [({}, {"shutter": 270}), ({"shutter": 360}, {"deblur": 0}), ({"deblur": 0}, {"deblur": 0.5})],
    ids=str,
)
def test_a_scene_is_made_as_if_its_properties_were_the_arguments(function, usual, own):
    first, second = blurry_clip(2, size=SIZE), blurry_clip(3, seed=1, size=SIZE)
    result = function(first.std.SetFrameProps() + asking(second, own), backend="torch", **usual)
    right = interpolate(first, **usual) + interpolate(second, **usual | own)
    assert np.array_equal(all_samples(result), all_samples(right))
    assert np.array_equal(angles(result), angles(right))
    assert not set(PROPERTY.values()) & set(result.get_frame(5).props)


ASKED = [{}, {"deblur": 0}, {"shutter": 200}, {"shutter": 300, "deblur": 0.5}, {"deblur": 0.3}, {"shutter": 0}]


def varied(length):
    clip = blurry_clip(length, vs.YUV420PS, size=SIZE, velocity=(5, 1))
    return core.std.Splice([asking(clip[n], ASKED[n % len(ASKED)]) for n in range(length)])


def test_within_a_shot_each_frame_follows_its_own_in_any_order(steps):
    clip = varied(12)
    result = interpolate(clip)
    forward = all_samples(result)
    # Each result serves every output frame, although no two neighbours ask for the same.
    assert max(steps.values()) <= 12 + len(ASKED) * 2
    kept = [np.array_equal(forward[2 * n], samples(clip.get_frame(n))) for n in range(6)]
    assert kept == [False, True, False, False, False, True]
    assert list(angles(result)[[2, 4, 6, 10]]) == pytest.approx([0, 200, 300, 0])
    assert angles(result)[0] > 200
    for n in (13, 4):
        assert np.array_equal(samples(interpolate(clip).get_frame(n)), forward[n])


@pytest.mark.parametrize(
    ("props", "cause"),
    [
        ({"BinUseShutter": 600}, "frame 1 .*BinUseShutter is an angle"),
        ({"BinUseShutter": "wide"}, "frame 1 .*BinUseShutter is an angle"),
        ({"BinUseDeblur": float("nan")}, "frame 1 .*BinUseDeblur must be a share"),
        ({"BinUseDeblur": [0, 1]}, "frame 1 .*BinUseDeblur must be a share"),
        ({"BinUseShutter": 180}, "BinUseShutter .*no use for shutter"),
    ],
    ids=str,
)
def test_a_bad_property_fails_its_frame_in_one_line(props, cause):
    result = by_flow(with_props(core.std.BlankClip(width=16, height=16, length=9), 1, **props))
    with pytest.raises(vs.Error, match=f"^Interpolate: {cause}.*$"):
        result.get_frame(2)
    result.get_frame(12)
