"""vsbin build, and what a script says when it has to build."""

import subprocess

import pytest
from clips import HEIGHT, WIDTH, blurry_clip, interpolate, run, tool

from vsbin.cli.main import main
from vsbin.filter.plans import clip_job
from vsbin.models.catalogue import find_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_build_makes_every_branch_and_leaves_a_script_nothing_to_build(cache, tmp_path, caplog):
    """The profile's clip is blank, so its shutter is closed and it takes none of the branches that deblur."""
    (profile := tmp_path / "small.toml").write_text(f'width = {WIDTH}\nheight = {HEIGHT}\nformat = "YUV420P8"\n')
    run(tool("vsbin"), "build", profile, "--model", "fast", "--backend", "openvino")
    built = set(cache.glob("*.engine"))
    assert len(built) == len(find_model("fast").build().whole_plan(clip_job(blurry_clip(1))).steps)
    for arguments in ({}, {"shutter": 180}, {"factor": 3}, {"deblur": 0}):
        assert list(interpolate(blurry_clip(4), model="fast", backend="openvino", **arguments).frames())
    assert set(cache.glob("*.engine")) == built
    assert "building" not in caplog.text


@pytest.mark.parametrize(
    "changes",
    ["", "height = 0", "height = -8", "height = 64.0", "height = true", 'height = "64"', "height = [64]",
     "height = 4294967360", "height = 16384", f"height = {'[' * 5000}", "height = 63"],
    ids=lambda changes: changes[:20],
)  # fmt: skip
def test_a_profile_with_no_real_size_is_refused_in_one_line(changes, tmp_path, capfd):
    (profile := tmp_path / "small.toml").write_text(f'format = "YUV420P8"\nwidth = 16384\n{changes}')
    assert main(["build", str(profile)]) == 1
    (said,) = capfd.readouterr().err.splitlines()
    assert "is not a profile" in said


def test_a_new_size_is_one_message_in_vapoursynths_log(cache, tmp_path):
    (script := tmp_path / "script.vpy").write_text("""
import vapoursynth as vs
clip = vs.core.std.BlankClip(width=32, height=16, format=vs.YUV444P8, length=2)
clip.std.ClipToProp(clip.std.ShufflePlanes(0, vs.GRAY)).bin.Interpolate("flow", backend="openvino").set_output()
""")
    first, second = (subprocess.run([tool("vspipe"), script, "-"], capture_output=True, check=True) for _ in range(2))
    # vspipe puts the level before what comes through the log.
    assert [line for line in first.stderr.decode().splitlines() if "vsbin" in line] == [
        "Warning: vsbin: building engines for 32x16; they are cached for next time"
    ]
    assert b"vsbin" not in second.stderr
    assert len(first.stdout) == 4 * 3 * 32 * 16
