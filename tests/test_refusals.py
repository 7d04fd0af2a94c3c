import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, blurry_clip, interpolate, scratched, with_props
from vapoursynth import core

import vsbin
from vsbin.backends.choose import obstacle


def blank(**arguments):
    return core.std.BlankClip(**({"width": 16, "height": 16, "length": 3} | arguments))


def refusal(clip, **arguments):
    with pytest.raises(vs.Error) as caught:
        core.bin.Interpolate(clip, **arguments)
    message = str(caught.value)
    assert message.startswith("Interpolate: ")
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "best"}, "'best' is neither a file nor"),
        ({"model": "two\nlines"}, "neither a file nor"),
        ({"model": "x" * 5000}, "neither a file nor"),
        ({"model": "flow", "shutter": 180}, "no use for shutter"),
        ({"shutter": -1}, "shutter is an angle"),
        ({"shutter": 541}, "shutter is an angle"),
        ({"shutter": float("nan")}, "shutter is an angle"),
        ({"deblur": 2}, "deblur must be"),
        ({"deblur": -0.1}, "deblur must be"),
        ({"dedup": 0.5}, "dedup must be"),
        ({"factor": 0}, "factor must be"),
        ({"factor": 101}, "factor must be"),
        ({"factor": 2, "fpsnum": 60}, "not both"),
        ({"fpsden": 1001}, "fpsden needs fpsnum"),
        ({"fpsnum": 60, "fpsden": 0}, "above 0"),
        ({"factor": 0.009}, "factor must be"),
        ({"fpsnum": 0.2}, "at least a hundredth of the source's 24 fps, not 0.2"),
        ({"fpsnum": 3000}, "at most 100 times the source's 24 fps, not 3000"),
        ({"output_shutter": -1}, "output_shutter is an angle"),
        ({"output_shutter": 361}, "output_shutter is an angle"),
        ({"output_shutter": float("nan")}, "output_shutter is an angle"),
        ({"times": []}, "times is empty"),
        ({"times": [0, 3]}, "times[1] is 3"),
        ({"times": [-0.1]}, "times[0] is -0.1"),
        ({"times": [0, float("nan")]}, "times[1] is nan"),
        ({"times": [float("inf")]}, "times[0] is inf"),
        ({"times": [0], "factor": 2}, "leave out factor"),
        ({"times": [0], "fpsnum": 60}, "leave out factor"),
        ({"replace": [3]}, "from 0 to 2, not 3"),
        ({"replace": [-1]}, "from 0 to 2, not -1"),
        ({"replace": [1.5]}, "whole frame numbers"),
        ({"replace": [0, 1, 2]}, "every frame"),
        ({"scene_threshold": 1.5}, "scene_threshold must be"),
        ({"backend": "vulkan"}, "backend must be"),
        ({"precision": "int8"}, "precision must be"),
        ({"device": -1}, "device must be"),
        ({"device": 1, "backend": "openvino"}, "runs on the CPU"),
    ],
)
def test_bad_arguments(arguments, cause):
    assert cause in refusal(blank(), **arguments)


def test_bad_clips():
    assert "format varies" in refusal(core.std.Splice([blank(), blank(format=vs.GRAY8)], mismatch=True))
    assert "size varies" in refusal(core.std.Splice([blank(), blank(width=32)], mismatch=True))
    assert "past the limit" in refusal(blank(width=8192, height=4322))
    assert "more than 16 bits" in refusal(blank(format=vs.GRAY32))
    assert "more than VapourSynth allows" in refusal(blank(length=2**30))
    assert "up to 8 frames in a row, but lists 3 to 11" in refusal(blank(length=20), replace=[1, *range(3, 12)])
    assert "no frame rate" in refusal(blank(fpsnum=0), fpsnum=60)


@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_a_back_end_that_cannot_run_never_falls_back(backend):
    if obstacle(backend) is None:
        assert "does not exist" in refusal(blank(), backend=backend, device=99)
    else:
        assert "install" in refusal(blank(), backend=backend)


def test_the_python_function_is_the_same_filter():
    clip = blurry_clip(2)
    assert np.array_equal(
        all_samples(vsbin.Interpolate(clip, backend="torch")), all_samples(clip.bin.Interpolate(backend="torch"))
    )
    with pytest.raises(vs.Error, match=r"^Interpolate: factor must be"):
        vsbin.Interpolate(clip, factor=0)


def test_an_interlaced_frame_is_refused_with_advice():
    with pytest.raises(vs.Error, match="frame 1 is interlaced; deinterlace") as caught:
        interpolate(with_props(blank(), 1, _FieldBased=2)).get_frame(2)
    assert "\n" not in str(caught.value).strip()


@pytest.mark.parametrize("arguments", [{"shutter": 180}, {"model": "flow"}, {"model": "flow", "dedup": 1}], ids=str)
def test_an_upstream_error_arrives_unchanged_and_fails_only_frames_that_read_it(arguments):
    clip = blurry_clip(20, size=(32, 32), velocity=(2, 1))
    result = interpolate(broken := scratched(clip, [2]), **arguments)
    with pytest.raises(vs.Error) as upstream:
        broken.get_frame(2)
    with pytest.raises(vs.Error) as downstream:
        result.get_frame(4)
    assert str(downstream.value) == str(upstream.value)
    n = 34 if "shutter" in arguments else 24
    assert np.array_equal(all_samples(result[n : n + 2]), all_samples(interpolate(clip, **arguments)[n : n + 2]))
