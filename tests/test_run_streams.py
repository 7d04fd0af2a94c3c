"""vsbin run keeps the sound in step, and all else that a file holds."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from media import (
    LOSSLESS,
    card,
    cases,
    checksums,
    clap,
    codecs,
    decoded,
    ffmpeg,
    flash_time,
    lag,
    probe,
    sound,
    streams,
    subtitles,
    times,
    tone,
    tone_time,
    vsbin,
    write_subtitles,
)

__all__ = ["vsbin"]

IN_STEP = 0.025
CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/10\nSTART={start}\nEND={end}\ntitle={title}\n"
    for start, end, title in [(0, 5, "Before"), (5, 15, r"A\=1\; B"), (15, 30, "Last")]
)


def chapters(name):
    found = probe(f"-show_chapters {name}")["chapters"]
    return [(float(each["start_time"]), float(each["end_time"]), each["tags"]["title"]) for each in found]


def write_film(name="in.mkv", audio="ac3"):
    """Three seconds, with a clap at 1.4."""
    write_subtitles("lines.srt", (0.1, 0.4, "early"), (0.8, 1.2, "across"), (1.4, 1.6, "in"), (1.9, 2.5, "over"),
                    (2.6, 2.9, "late"))  # fmt: skip
    Path("chapters.txt").write_text(CHAPTERS)
    ffmpeg(f"{clap(10, 1.4)} -i lines.srt -i chapters.txt -t 3 -c:a {audio} -avoid_negative_ts disabled {name}")


@cases(
    "making output",
    ("-c:v libx264 -x264-params keyint=12:scenecut=0 -c:a aac", "out.mp4"),
    ("-c:v mpeg2video -bf 2", "out.mkv"),
)
def test_a_recording_cut_inside_a_group_of_pictures_stays_in_step(vsbin, making, output):
    ffmpeg(f"{clap(25, 0.8)} -t 1 {making} -muxdelay 0.1 whole.ts")
    cut = int(probe("-select_streams v -show_packets whole.ts")["packets"][4]["pos"])
    Path("in.ts").write_bytes(Path("whole.ts").read_bytes()[cut:])
    vsbin(f"in.ts {output}")
    assert lag(output) == pytest.approx(lag("whole.ts"), abs=0.003)


@cases("source late", ("in.ts", "audio"), ("in.ts", "audio"), ("in.vob", "video"), ("in.mp4", "audio"))
def test_either_stream_may_start_first(vsbin, source, late):
    trim = "-af atrim=start=0.3" if late == "audio" else "-vf trim=start=0.3 -fps_mode passthrough"
    ffmpeg(f"{clap(25, 0.6)} -t 0.8 {trim} -c:a ac3 {source}")
    vsbin(f"{source} out.mkv")
    assert lag("out.mkv") == pytest.approx(lag(source), abs=0.003)


def test_a_recording_whose_clock_restarts_stays_in_step(vsbin):
    parts = [ffmpeg(f"{clap(25, at)} -t 0.96 -c:v libx264 -c:a mp2 -f mpegts -") for at in (9, 0.4)]
    Path("in.ts").write_bytes(b"".join(parts))
    vsbin("in.ts out.mkv")
    assert np.allclose(np.diff(times("out.mkv")), 0.02, atol=0.001)
    assert abs(lag("out.mkv")) < IN_STEP


@cases(
    "source audio output converted",
    ("in.mkv", "ac3 -af 'pan=5.1(side)|FC=c0'", "out.webm", "opus"),
    ("in.m2ts", "pcm_bluray -ac 2", "out.mkv", "flac"),
    ("in.mkv", "wmav2", "out.mp4", "aac"),
)
def test_sound_that_the_container_cannot_hold_is_converted(vsbin, source, audio, output, converted):
    ffmpeg(f"{clap(25, 0.2)} -t 0.4 -c:v libx264 -c:a {audio} {source}")
    (said,) = vsbin(f"{source} {output}")
    assert "so it is converted" in said
    after = streams(output)[1]
    assert (after["codec_name"], after["channels"]) == (converted, streams(source)[1]["channels"])
    assert lag(output) == pytest.approx(lag(source), abs=0.01)


def test_subtitles_are_converted_from_each_container_to_the_next(vsbin):
    write_subtitles("lines.srt", (0.1, 0.3, "Hello"))
    ffmpeg(f"{card(5)} -i lines.srt -t 0.4 -metadata:s:s language=fra in.mkv")
    for source, output, codec in [
        ("in.mkv", "a.mp4", "mov_text"),
        ("a.mp4", "b.mkv", "subrip"),
        ("b.mkv", "c.webm", "webvtt"),
    ]:
        vsbin(f"{source} {output} --factor 1")
        lines = streams(output)[1]
        assert (lines["codec_name"], lines["tags"]["language"]) == (codec, "fra")
        assert subtitles(output) == [(0.1, 0.3, "Hello")]


def test_cover_art_a_second_video_and_fonts_are_kept_or_named(vsbin):
    ffmpeg(f"{card()} -frames:v 1 cover.jpg")
    inputs = f"{card(10)} -f lavfi -i testsrc=s=32x32:r=5 {tone()} -i cover.jpg -map 0 -map 1 -map 2 -map 3"
    dated = "-metadata title=Holiday -metadata creation_time=2020-02-03T04:05:06Z"
    ffmpeg(f"{inputs} -t 0.4 -c:v:2 copy -disposition:v:2 attached_pic {dated} in.mp4")
    for source, output in [("in.mp4", "a.mkv"), ("a.mkv", "b.mp4")]:
        assert vsbin(f"{source} {output}") == []
        facts = probe(f"-show_streams -show_format {output}")
        assert [stream["codec_name"] for stream in facts["streams"]] == ["h264", "h264", "aac", "mjpeg"]
        assert facts["streams"][3]["disposition"]["attached_pic"]
        assert ffmpeg(f"-i {output} -map 0:3 -c copy -f image2pipe -") == Path("cover.jpg").read_bytes()
        assert len(times(output, video=1)) == 2
        tags = facts["format"]["tags"]
        assert (tags["title"], tags["creation_time"][:19]) == ("Holiday", "2020-02-03T04:05:06")

    Path("font.ttf").write_text("letters")
    ffmpeg("-i in.mp4 -map 0:0 -map 0:1 -c copy -attach font.ttf -metadata:s:t mimetype=font/ttf fonts.mkv")
    assert vsbin("fonts.mkv c.mkv") == []
    assert streams("c.mkv")[2]["tags"]["filename"] == "font.ttf"
    said = vsbin("a.mkv d.webm")
    assert codecs("d.webm") == ["vp9", "vp9", "opus"]
    assert said[-1] == "vsbin: .webm cannot hold cover art stream 3 (mjpeg), so it is left out"


def test_the_users_options_for_the_sound_reach_the_finished_file(vsbin):
    ffmpeg(f"{card(5)} {tone()} -t 0.4 in.mp4")
    vsbin("in.mp4 out.mkv --encoder '-c:v mpeg4 -c:a flac -vf hflip'")
    assert codecs("out.mkv") == ["mpeg4", "flac"]


@cases("audio output", ("ac3", "out.mkv"), ("ac3", "out.mp4"), ("pcm_s16le", "out.mp4"), ("flac", "out.mkv"))
def test_a_section_has_its_sound_subtitles_and_chapters(vsbin, audio, output):
    write_film(audio=audio)
    vsbin(f"in.mkv {output} --start 1 --end 0:00:02")
    start = times(output)[0]
    assert start < IN_STEP
    assert np.allclose(times(output) - start, np.arange(20) / 20, atol=0.001)
    assert flash_time(output) - start == pytest.approx(0.4, abs=0.001)
    assert lag(output) == pytest.approx(lag("in.mkv"), abs=0.01)
    assert len(sound(output)) / 48000 == pytest.approx(1, abs=0.04)
    lines = [(0, 0.2, "across"), (0.4, 0.6, "in"), (0.9, 1, "over")]
    assert subtitles(output) == [pytest.approx(line, abs=0.01) for line in lines]
    assert chapters(output) == [(0, 0.5, "A=1; B"), (0.5, 1, "Last")]


def test_a_section_has_the_very_frames_of_the_whole(vsbin):
    ffmpeg(f"{card(10)} -t 2 in.mp4")
    vsbin(f"in.mp4 whole.mkv {LOSSLESS}")
    vsbin(f"in.mp4 part.mkv --start 0.75 --end 1.5 {LOSSLESS}")
    assert np.array_equal(decoded("part.mkv"), decoded("whole.mkv")[15:30])


def test_a_section_of_a_recording_counts_from_its_beginning(vsbin):
    ffmpeg(f"{clap(25, 1)} -t 1.4 -af atrim=start=0.3 -c:a ac3 -output_ts_offset 5000 in.ts")
    vsbin("in.ts out.mp4 --start 0.8")
    assert flash_time("out.mp4") == pytest.approx(0.2, abs=0.001)
    assert lag("out.mp4") == pytest.approx(lag("in.ts"), abs=0.003)


@cases("output", ("out.mkv",), ("out.mp4",))
def test_slow_motion_keeps_the_rate_and_stretches_all_else(vsbin, output):
    write_film(audio="flac")
    vsbin(f"in.mkv {output} --slow 4 --start 1 --end 2")
    assert np.allclose(times(output), np.arange(40) / 10, atol=0.001)
    assert flash_time(output) == pytest.approx(1.6)
    assert tone_time(output) == pytest.approx(1.6, abs=IN_STEP)
    samples = sound(output)
    assert len(samples) / 48000 == pytest.approx(4, abs=0.03)
    assert np.abs(np.fft.rfft(samples[96000:144000])).argmax() == pytest.approx(6000 / 2 / np.pi, abs=5)
    lines = [(0, 0.8, "across"), (1.6, 2.4, "in"), (3.6, 4, "over")]
    assert subtitles(output) == [pytest.approx(line, abs=0.01) for line in lines]
    assert chapters(output) == [(0, 2, "A=1; B"), (2, 4, "Last")]


@pytest.mark.parametrize(
    ("options", "rate", "frames"),
    [("--slow 2.5", "24/1", 10), ("--slow 2 --fpsnum 60", "60/1", 20), ("--factor 2.5", "60/1", 10),
     ("--fpsnum 59.94", "2997/50", 10)],
)  # fmt: skip
def test_the_rate_is_the_one_asked_for(vsbin, options, rate, frames):
    ffmpeg(f"{card()} -frames:v 4 in.mkv")
    vsbin(f"in.mkv out.mp4 {options}")
    (video,) = streams("out.mp4")
    assert (video["avg_frame_rate"], int(video["nb_frames"])) == (rate, frames)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_names_need_not_be_utf_8(vsbin):
    folder = Path(os.fsdecode(b"caf\xe9?#'"))
    folder.mkdir()
    source, output = (f'"{folder / os.fsdecode(name)}"' for name in (b"\xff.mp4", b"\xfe.mkv"))
    ffmpeg(f"{card()} -frames:v 2 {source}")
    vsbin(f"{source} {output}")
    assert len(checksums(output)) == 4
