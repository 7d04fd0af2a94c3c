"""vsbin run on plain files, and what it refuses."""

import argparse
from pathlib import Path

import numpy as np
import pytest
from clips import film, run, write_video
from media import card, contents, ffmpeg, probe, streams, times, tone, vsbin, write_subtitles

from vsbin.cli.main import main
from vsbin.cli.run import seconds

__all__ = ["vsbin"]

TAGS = {"color_space": "bt2020nc", "color_transfer": "arib-std-b67", "color_primaries": "bt2020", "color_range": "tv"}


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_run_keeps_audio_subtitles_tags_and_variable_timing(suffix, vsbin, tmp_path):
    write_subtitles("lines.srt", (0, 0.2, "Hello"))
    source = tmp_path / "it's $(a) film %d=é.mkv"
    silent = write_video(tmp_path / "silent.mp4", film(range(5)))
    inputs = ["-f", "lavfi", "-i", "sine=duration=0.5", "-i", "lines.srt", "-i", silent]
    late_and_uneven = "setsar=4/3,settb=1/1000,setpts='if(lt(N,2),40*N,120*N-160)+80'"
    timing = ["-vf", late_and_uneven, "-fps_mode", "passthrough", "-enc_time_base:v", "1/1000"]
    tags = ["-colorspace", "bt2020nc", "-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-color_range", "tv"]
    run("ffmpeg", *inputs, *timing, *tags, "-pix_fmt", "yuv420p10le", "-c:a", "alac", source)

    output = f"out{suffix}"
    vsbin(f'"{source.name}" {output}')
    picture, sound, lines = streams(output)
    assert {tag: picture[tag] for tag in TAGS} == TAGS
    assert (picture["pix_fmt"], picture["sample_aspect_ratio"]) == ("yuv420p10le", "4:3")
    assert (sound["codec_name"], lines["codec_type"]) == ("alac", "subtitle")
    assert np.allclose(times(output)[:9], [0.08, 0.1, 0.12, 0.14, 0.16, 0.22, 0.28, 0.34, 0.4], atol=0.002)
    assert len(times(output)) == 10


def test_a_target_rate_keeps_the_duration_of_a_variable_rate_source(vsbin):
    pause = ["-vf", "setpts='(N+4*gte(N,4))/20/TB'", "-fps_mode", "passthrough"]
    write_video("in.mkv", film(range(6)), *pause, fps=20)
    vsbin("in.mkv out.mp4 --fpsnum 60")
    assert np.allclose(times("out.mp4"), np.arange(30) / 60, atol=0.001)


@pytest.mark.parametrize("name", ["in.mkv", "in.avi", "in.h264"])
def test_a_constant_rate_stays_exact_whatever_the_containers_timestamps(name, vsbin):
    write_video(name, film(range(8)), "-c:v", "libx264", fps="24000/1001")
    vsbin(f"{name} out.mp4")
    (picture,) = streams("out.mp4")
    assert (picture["r_frame_rate"], picture["nb_frames"]) == ("48000/1001", "16")
    assert np.allclose(np.diff(times("out.mp4")), 1001 / 48000, atol=2e-5)


@pytest.fixture(scope="module")
def unfit_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfit")
    ffmpeg(f"-t 1 {card()} -g 6 -movflags faststart in.mp4 late.mp4 -frames:v 3 %d.png", cwd=folder)
    ffmpeg(f"-t 1 {tone()} -i 1.png -map 0 -map 1 -c:v copy -disposition:v attached_pic song.flac", cwd=folder)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return files | {
        "cut-late.mp4": files["late.mp4"][: len(files["late.mp4"]) * 3 // 4],
        "plain.vpy": b"from vapoursynth import core\ncore.bs.VideoSource(cachemode=0, source='in.mp4').set_output()",
        "built.vpy": b"import pathlib, vapoursynth as vs\nname = pathlib.Path(__file__).with_name('in' + '.mp4')\n"
        b"clip = vs.core.bs.VideoSource(name, cachemode=0)\n"
        b"clip.std.BlankClip().std.FrameEval(lambda n: clip).set_output()",
        "stills.vpy": b"from vapoursynth import core\ncore.bs.VideoSource('%d.png', cachemode=0).set_output()",
        "gap1.png": files["1.png"],
        "gap3.png": files["3.png"],
        "torn1.png": files["1.png"],
        "torn2.png": files["2.png"][:200],
        "torn3.png": files["3.png"],
        "notes.txt": b"mine",
        "broken.vpy": b"import vapoursynth\nclip = missing",
        "silent.vpy": b"import vapoursynth",
        "failing.vpy": b"import vapoursynth as vs\nclip = vs.core.std.BlankClip(width=96, height=64, length=9)\n"
        b"clip.std.FrameEval(lambda n: clip if n < 8 else 1 / 0).set_output()",
    }


@pytest.fixture
def with_unfit_files(unfit_files, tmp_path):
    for name, data in unfit_files.items():
        (tmp_path / name).write_bytes(data)


@pytest.mark.usefixtures("with_unfit_files")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.mp4 out.mkv", "is not a file"),
        ("notes.txt out.mkv", "not a video"),
        ("song.flac out.mkv", "has no video, only cover art"),
        ("cut-late.mp4 out.mkv", "is truncated or damaged"),
        ("gap%d.png out.mkv", "gap2.png is missing"),
        ("torn%d.png out.mkv", "truncated or damaged"),
        ("none%d.png out.mkv", "there is no picture such as"),
        ("broken.vpy out.mkv", "failed at line 2: NameError"),
        ("silent.vpy out.mkv", "gives no video"),
        ("failing.vpy out.mkv", "division by zero"),
        ("in.mp4 in.mp4 --overwrite", "the output is the input"),
        ("%d.png %01d.png --overwrite", "the output is the input"),
        ("plain.vpy in.mp4 --overwrite", "the output is the input: plain.vpy reads in.mp4"),
        ("built.vpy ./in.mp4 --overwrite", "the output is the input: built.vpy reads in.mp4"),
        ("stills.vpy %01d.png --overwrite", "the output is the input: stills.vpy reads"),
        ("in.mp4 notes.txt", "--overwrite"),
        ("in.mp4 gap%d.png", "--overwrite"),
        ("in.mp4 still.png", "one picture needs --start"),
        ("in.mp4 still.png --start 1", "past the end"),
        ("in.mp4 1.png --start 0", "--overwrite"),
        ("in.mp4 out.mkv --replace 24", "replace"),
        ("in.mp4 out.mkv --replace 3 --fields telecine", "counts whole frames"),
        ("in.mp4 out.mkv --output-shutter 400", "0 to 360"),
        ("in.mp4 out.gif", "must end in"),
        ("in.mp4 out.mkv --shutter 999", "shutter is an angle"),
        ("in.mp4 out.mkv --encoder '-c:v nonesuch'", "the encode failed: Unknown encoder"),
        ("in.mp4 out.mkv --start 5", "the video runs from 0.00 to 1.00"),
        ("in.mp4 out.mkv --start 0.5 --end 0.5", "--end must come after"),
        ("in.mp4 out.mkv --slow 0.5", "--slow must be"),
        ("in.mp4 out.mkv --fpsnum 3000", "at most 100 times the source's 24 fps, not 3000"),
        ("in.mp4 out.mkv --factor 0.001", "factor must be from 0.01 to 100"),
        ("in.mp4 out.mkv --factor 50", "more than 1000 frames a second"),
        ("in.mp4 out.mkv --input-fps 30", "for numbered pictures"),
    ],
)
def test_run_refuses_in_one_line_and_leaves_the_folder_as_it_was(arguments, cause, vsbin):
    before = contents()
    (said,) = (line for line in vsbin(arguments, status=1) if "with vivtc" not in line)
    assert cause in said
    assert contents() == before


def test_a_recording_with_a_glitch_goes_through_and_says_so(vsbin):
    ffmpeg(f"{card(25)} -t 1.2 -c:v libx264 -g 10 whole.ts")
    data = bytearray(Path("whole.ts").read_bytes())
    inside_a_keyframe = int(probe("-show_packets whole.ts")["packets"][10]["pos"]) + 2 * 188
    del data[inside_a_keyframe : inside_a_keyframe + 188]
    Path("in.ts").write_bytes(data)
    assert vsbin("in.ts out.mkv --factor 1") == [
        "vsbin: in.ts is damaged in places, which come out as a player would show them"
    ]
    assert times("out.mkv")[-1] == pytest.approx(1.16)


@pytest.mark.parametrize(("text", "value"), [("90", 90), ("1.5", 1.5), ("1:30.25", 90.25), ("2:03:04", 7384)])
def test_a_time_is_seconds_or_a_clock(text, value):
    assert seconds(text) == value


@pytest.mark.parametrize("text", ["", "-1", "nan", "1:75", "1:2:3:4", "1e3"])
def test_anything_else_is_no_time(text):
    with pytest.raises(argparse.ArgumentTypeError):
        seconds(text)


def test_the_help_names_every_job(capsys):
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    assert {"--start", "--end", "--slow", "--cluster", "--fields", "--dedup"} <= set(capsys.readouterr().out.split())
