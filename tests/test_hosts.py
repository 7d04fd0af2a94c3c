"""The installed plugin in the programs that people run it in."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import vapoursynth as vs
from clips import HEIGHT, ROOT, WIDTH, all_samples, blurry_clip, film, run, tool, write_video
from vapoursynth import core

from vsbin.backends.cuda_driver import driver_version
from vsbin.cli.hosts import PIPE_INTO_MPV, VSPIPE

EXAMPLES = ROOT / "scripts/examples"
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "in.mp4", film(range(12), 1.0))


def script(folder, video, output="core.bin.Interpolate(clip)"):
    path = folder / "script.vpy"
    source = f"core.bs.VideoSource({str(video)!r}, cachemode=0)"
    path.write_text(f"from vapoursynth import core\nclip = {source}\n{output}.set_output()\n")
    return path


def test_a_three_line_script_pipes_nothing_but_video_into_ffmpeg(video, tmp_path, monkeypatch):
    # The engines are built while the pipe is open.
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path / "cache"))
    stream = run(tool("vspipe"), "-c", "y4m", script(tmp_path, video), "-")
    header, body = stream.split(b"\n", 1)
    assert header.startswith(b"YUV4MPEG2 C420")
    assert len(body) == 24 * (len(b"FRAME\n") + FRAME_BYTES)

    run("ffmpeg", "-v", "error", "-i", "-", tmp_path / "out.mp4", input=stream)
    (facts,) = json.loads(run("ffprobe", "-show_streams", "-of", "json", tmp_path / "out.mp4"))["streams"]
    assert (facts["nb_frames"], facts["r_frame_rate"], float(facts["duration"])) == ("24", "48/1", 0.5)


def test_an_encode_in_chunks_is_the_same_as_one_made_whole(video):
    def render(*options):
        return run(tool("vspipe"), "-a", f"source={video}", *options, EXAMPLES / "encode.vpy", "-")

    assert b"".join(render("-s", start, "-e", end) for start, end in ((0, 6), (7, 15), (16, 23))) == render()


def test_timecodes_of_a_variable_rate_clip_keep_its_duration(video, tmp_path):
    mixed = "clip[:2].std.AssumeFPS(fpsnum=25) + clip[2:5].std.AssumeFPS(fpsnum=10)"
    # vspipe lists when each frame starts, so one more frame shows where the result ends.
    output = f"(({mixed}).bin.Interpolate() + clip[0])"
    run(tool("vspipe"), "-t", tmp_path / "times", script(tmp_path, video, output), "--")
    times = [float(line) for line in (tmp_path / "times").read_text().splitlines()[1:]]
    assert times == [0, 20, 40, 60, 80, 130, 180, 230, 280, 330, 380]


def test_instances_side_by_side_and_in_a_chain_at_any_thread_count(threads):
    results = []
    for count in (1, 32):
        threads(count)
        first, second = (blurry_clip(4, seed=seed).bin.Interpolate() for seed in (0, 1))
        results.append(all_samples(core.std.StackVertical([first.bin.Interpolate()[::2], second])))
    assert np.array_equal(*results)
    assert np.array_equal(all_samples(second), all_samples(blurry_clip(4, seed=1).bin.Interpolate()))


@pytest.mark.parametrize("stop", ["interrupt", "close the pipe"])
def test_a_clip_of_100_million_frames_starts_and_can_be_stopped(stop, video, tmp_path):
    command = [VSPIPE, script(tmp_path, video, "(clip[:10] * 10_000_000).bin.Interpolate()"), "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as vspipe:
        assert len(vspipe.stdout.read(2 * FRAME_BYTES)) == 2 * FRAME_BYTES
        if stop == "interrupt":
            vspipe.send_signal(signal.SIGINT)
        else:
            vspipe.stdout.close()
        # The limit only turns a hang into a failure.
        assert vspipe.wait(60) != 0


def test_a_warm_cache_needs_no_torch(video, tmp_path):
    check = f"import runpy, sys, vapoursynth as vs; runpy.run_path({str(script(tmp_path, video))!r}); "
    check += "vs.get_output().clip.get_frame(3); print('torch' in sys.modules)"
    blurry_clip(2).bin.Interpolate(backend="openvino").get_frame(1)
    assert run(sys.executable, "-c", check).strip() == str(driver_version() is not None).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_editor_reloading_100_times_gets_the_same_frames_in_flat_memory(video, tmp_path):
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", "-I", vs.get_include()]
    run(*compiler, ROOT / "tests/editor_host.c", "-o", tmp_path / "host", "-ldl", "-pthread")
    library = Path(vs.__file__).with_name("libvapoursynth.so.4")
    host = [tmp_path / "host", library, vs.get_vsscript(), script(tmp_path, video), 100]
    lines = run(*host).splitlines()
    checksums, resident = np.array([line.split() for line in lines], np.int64).T
    assert len(checksums) == 100
    assert len(set(checksums)) == 1
    # One script's cached results alone are about 700 kB.
    assert np.median(resident[-10:]) - np.median(resident[20:30]) < 70 * 150
    # A new thread for each reload would leave about 4 MB in each of malloc's arenas.
    assert np.ptp(resident[2:]) < 20_000


def output_of(example, **variables):
    runpy.run_path(str(EXAMPLES / example), variables)
    clip = vs.get_output().clip
    vs.clear_outputs()
    return clip


def test_the_side_by_side_example_has_the_tags_that_vsview_needs(video):
    clip = output_of("compare.vpy", source=str(video))
    shown = clip.resize.Point(format=vs.RGB24, transfer_s="709", primaries_s="709")
    assert (shown.get_frame(5).width, clip.num_frames) == (2 * WIDTH, 24)


@pytest.mark.skipif(not shutil.which("mpv"), reason="mpv is not installed")
def test_mpv_plays_every_frame_from_the_pipe(video, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    expected = run(VSPIPE, script(tmp_path, video), "-")
    run("sh", "-c", f"{PIPE_INTO_MPV} --no-config --o=played.nut --ovc=rawvideo", cwd=tmp_path)
    assert run("ffmpeg", "-i", tmp_path / "played.nut", "-f", "rawvideo", "-") == expected


def test_the_mpv_example_on_a_clip_as_mpv_gives_it():
    advice = re.search(r"buffered-frames=(\d+):concurrent-frames=(\d+)", (EXAMPLES / "mpv.vpy").read_text())
    buffered, concurrent = map(int, advice.groups())
    pan = blurry_clip(8)
    real = (pan + pan[-2:0:-1]) * 10
    blank = core.std.BlankClip(real, length=2**27 - 1, fpsnum=0)
    frames = list(real.std.RemoveFrameProps("_Matrix").std.SetFrameProps(_ColorSpace=1, _MP_IMAGE=b"\0\1").frames())
    asked = []

    def until_the_end(n, f):
        asked.append(n)
        if n >= len(frames):
            raise vs.Error("EOF or filter reset/uninit")
        return frames[n]

    clip = output_of("mpv.vpy", video_in=blank.std.ModifyFrame(blank, until_the_end))
    middle = slice(len(frames), len(frames) + 2 * concurrent)
    assert np.array_equal(all_samples(clip[middle]), all_samples(real.bin.Interpolate()[middle]))
    assert max(asked) - min(asked) < buffered * concurrent
    props = clip.get_frame(middle.start + 1).props
    assert (props["_MP_IMAGE"], props["_DurationDen"]) == (b"\0\1", 48)
    with pytest.raises(vs.Error, match="EOF"):
        clip.get_frame(2 * len(frames))
