"""vsbin run, doctor and build."""

import json
import signal
import subprocess

import numpy as np
import pytest
from clips import HEIGHT, WIDTH, film, psnr, run, tool, write_video

from vsbin.cli.main import main

TAGS = {"color_space": "bt2020nc", "color_transfer": "arib-std-b67", "color_primaries": "bt2020", "color_range": "tv"}


def streams(path):
    return json.loads(run("ffprobe", "-show_streams", "-of", "json", path))["streams"]


def times(path):
    listing = run("ffprobe", "-select_streams", "v", "-show_entries", "packet=pts_time", "-of", "json", path)
    return sorted(float(packet["pts_time"]) for packet in json.loads(listing)["packets"])


def first_frame(path):
    return np.frombuffer(run("ffmpeg", "-i", path, "-frames:v", 1, "-f", "rawvideo", "-pix_fmt", "gray", "-"), np.uint8)


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "in.mp4", film(range(4), 1.0))


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_run_keeps_audio_subtitles_tags_and_variable_timing(suffix, tmp_path):
    (tmp_path / "lines.srt").write_text("1\n00:00:00,000 --> 00:00:00,200\nHello\n")
    source = tmp_path / 'it\'s $(a) "film" %d=é.mkv'
    silent = write_video(tmp_path / "silent.mp4", film(range(5)))
    inputs = ["-f", "lavfi", "-i", "sine=duration=0.5", "-i", tmp_path / "lines.srt", "-i", silent]
    late_and_uneven = "setsar=4/3,settb=1/1000,setpts='if(lt(N,2),40*N,120*N-160)+80'"
    timing = ["-vf", late_and_uneven, "-fps_mode", "passthrough", "-enc_time_base:v", "1/1000"]
    tags = ["-colorspace", "bt2020nc", "-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-color_range", "tv"]
    run("ffmpeg", *inputs, *timing, *tags, "-pix_fmt", "yuv420p10le", "-c:a", "alac", source)

    output = tmp_path / f"out{suffix}"
    assert main(["run", str(source), str(output)]) == 0
    picture, sound, lines = streams(output)
    assert {tag: picture[tag] for tag in TAGS} == TAGS
    assert (picture["pix_fmt"], picture["sample_aspect_ratio"]) == ("yuv420p10le", "4:3")
    assert (sound["codec_name"], lines["codec_type"]) == ("alac", "subtitle")
    assert np.allclose(times(output)[:9], [0.08, 0.1, 0.12, 0.14, 0.16, 0.22, 0.28, 0.34, 0.4], atol=0.002)
    assert len(times(output)) == 10


def test_a_target_rate_keeps_the_duration_of_a_variable_rate_source(tmp_path):
    pause = ["-vf", "setpts='(N+4*gte(N,4))/20/TB'", "-fps_mode", "passthrough"]
    source = write_video(tmp_path / "in.mkv", film(range(6)), *pause, fps=20)
    assert main(["run", str(source), str(tmp_path / "out.mp4"), "--fpsnum", "60"]) == 0
    assert np.allclose(times(tmp_path / "out.mp4"), np.arange(30) / 60, atol=0.001)


@pytest.mark.parametrize("name", ["in.mkv", "in.avi", "in.h264"])
def test_a_constant_rate_stays_exact_whatever_the_containers_timestamps(name, tmp_path):
    source = write_video(tmp_path / name, film(range(8)), "-c:v", "libx264", fps="24000/1001")
    assert main(["run", str(source), str(tmp_path / "out.mp4")]) == 0
    (picture,) = streams(tmp_path / "out.mp4")
    assert (picture["r_frame_rate"], picture["nb_frames"]) == ("48000/1001", "16")
    assert np.allclose(np.diff(times(tmp_path / "out.mp4")), 1001 / 48000, atol=2e-5)


def test_run_keeps_a_phone_video_upright(tmp_path):
    upright = write_video(tmp_path / "stored.mp4", film(range(2), size=(HEIGHT, WIDTH)), "-vf", "setsar=2")
    run("ffmpeg", "-i", upright, "-c", "copy", "-metadata:s:v", "rotate=90", source := tmp_path / "phone.mp4")
    output = tmp_path / "out.mp4"
    assert main(["run", str(source), str(output), "--deblur", "0"]) == 0
    assert psnr(first_frame(output) / 255, first_frame(source) / 255) > 33
    assert streams(output)[0]["sample_aspect_ratio"] == "1:2"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.mp4", "out.mkv"], "is not a file"),
        (["notes.txt", "out.mkv"], "not a video"),
        (["in.mp4", "in.mp4", "--overwrite"], "the output is the input"),
        (["in.mp4", "notes.txt"], "--overwrite"),
        (["in.mp4", "out.gif"], "must end in"),
        (["in.mp4", "out.mkv", "--shutter", "999"], "shutter is an angle"),
        (["in.mp4", "out.mkv", "--encoder", "-c:v nonesuch"], "the encode failed"),
    ],
)
def test_run_refuses_and_leaves_the_folder_as_it_was(arguments, cause, video, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["run", *arguments]) == 1
    assert cause in capfd.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_frame_that_fails_leaves_no_short_file(tmp_path, capfd):
    source = write_video(tmp_path / "in.mp4", film(range(4)), "-flags", "+ildct", "-top", 1)
    assert main(["run", str(source), str(tmp_path / "out.mkv")]) == 1
    assert "is interlaced" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_old_output(stop, tmp_path):
    source = write_video(tmp_path / "in.mp4", np.tile(film(range(2)), (1000, 1, 1, 1)))
    (output := tmp_path / "out.mkv").write_text("the last encode")
    with subprocess.Popen([tool("vsbin"), "run", source, output, "--overwrite"], stderr=subprocess.PIPE) as command:
        assert b"0/4000" in command.stderr.read1()
        command.send_signal(stop)
        # stderr ends only when vspipe and ffmpeg are gone too.
        assert b"interrupted" in command.communicate(timeout=60)[1]
    assert (command.returncode, output.read_text()) == (130, "the last encode")
    assert sorted(tmp_path.iterdir()) == [source, output]


def test_doctor_says_what_works_and_how_to_mend_the_rest(capfd):
    assert main(["doctor"]) == 0
    verdicts = dict(line.split(maxsplit=1) for line in capfd.readouterr().out.splitlines())
    assert {verdicts[name] for name in ("plugin", "vspipe", "ffmpeg", "openvino", "torch")} == {"works"}
    assert verdicts["tensorrt"] == "works" or "install" in verdicts["tensorrt"]


def test_build_leaves_a_script_nothing_to_build(video, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path / "cache"))
    (profile := tmp_path / "small.toml").write_text(f'width = {WIDTH}\nheight = {HEIGHT}\nformat = "YUV420P8"\n')
    run(tool("vsbin"), "build", profile, "--model", "flow")
    assert main(["run", str(video), str(tmp_path / "out.mkv"), "--model", "flow"]) == 0
    assert "building" not in capfd.readouterr().err

    profile.write_text("width = 64")
    assert main(["build", str(profile)]) == 1
    assert "is not a profile" in capfd.readouterr().err
