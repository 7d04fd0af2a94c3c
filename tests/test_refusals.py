import numpy as np
import pytest
import vapoursynth as vs
from clips import all_samples, blurry_clip, interpolate, with_props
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
        ({"fpsnum": 12}, "times the clip's 24"),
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
        vsbin.Interpolate(clip, factor=0.5)


def test_an_interlaced_frame_is_refused_with_advice():
    with pytest.raises(vs.Error, match="frame 1 is interlaced; deinterlace") as caught:
        interpolate(with_props(blank(), 1, _FieldBased=2)).get_frame(2)
    assert "\n" not in str(caught.value).strip()


READS_IT = pytest.mark.xfail(reason="the shutter's window reaches the broken frame", raises=vs.Error, strict=True)


@pytest.mark.parametrize(("length", "n"), [pytest.param(28, 50, marks=READS_IT), (49, 92)])
def test_an_upstream_error_arrives_unchanged_and_other_frames_go_on(length, n):
    clip = blurry_clip(length)

    def fail_once(n, f):
        if n == 2:
            raise ValueError("the disc is scratched")
        return f

    broken = clip.std.ModifyFrame(clip, fail_once)
    result = interpolate(broken)
    with pytest.raises(vs.Error) as upstream:
        broken.get_frame(2)
    with pytest.raises(vs.Error) as downstream:
        result.get_frame(4)
    assert str(downstream.value) == str(upstream.value)
    assert np.array_equal(all_samples(result[n : n + 2]), all_samples(interpolate(clip)[n : n + 2]))
