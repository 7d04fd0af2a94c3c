"""vsbin run keeps what a file says about itself, or names it."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import card, cases, ffmpeg, probe, streams, subtitles, times, vsbin
from PIL import Image, ImageCms

from vsbin.jobs.pixels import Pixels
from vsbin.jobs.writing import raw_stream, timecode
from vsbin.jobs.writing.spatial import Spatial

__all__ = ["vsbin"]

VIDEO = Fraction(30000, 1001)
PHONE = {
    "com.apple.quicktime.creationdate": "2020-01-02T03:04:05+0900",
    "com.android.version": "14",
    "location": "+35.6000+139.7000/",
}


def tags(name):
    facts = probe(f"-show_streams -show_format {name}")
    holders = (*facts["streams"], facts["format"])
    return {key.lower(): value for holder in holders for key, value in holder.get("tags", {}).items()}


@cases(
    "source rate label options output expected",
    ("in.mov", "30000/1001", "10:20:30;28", "", "out.mov", "10:20:30;56"),
    ("in.mov", "30000/1001", "10:20:59;28", "--start 0.1", "out.mp4", "10:21:00;06"),
    ("in.mxf", "25", "01:00:00:20", "--fpsnum 60", "out.mkv", "01:00:00:48"),
    ("in.mkv", "24000/1001", "01:00:00:12", "--factor 2.5", "out.mov", "01:00:00:30"),
    ("in.mp4", "25", "23:59:59:24", "--start 0.08 --slow 2", "out.mov", "00:00:00:01"),
)
def test_a_timecode_names_the_same_moment_at_the_new_rate(vsbin, source, rate, label, options, output, expected):
    ffmpeg(f"{card(rate)} -frames:v 5 -timecode '{label}' {source}")
    assert not any("timecode" in line for line in vsbin(f"{source} {output} {options}"))
    assert tags(output)["timecode"] == expected


@cases("output", ("out.mov",), ("out.mp4",))
def test_a_timecode_names_the_same_moment_in_uneven_video(vsbin, output):
    late = "settb=1/600,setpts='N*20+gte(N,4)*130'"
    ffmpeg(
        f'{card(30)} -vf "{late}" -frames:v 6 -fps_mode passthrough -enc_time_base 1/600 -timecode 01:00:00:25 in.mkv'
    )
    vsbin(f"in.mkv {output}")
    clock, _, frame = tags(output)["timecode"].rpartition(":")
    assert clock == "01:00:00"
    assert int(frame) / round(Fraction(streams(output)[1]["avg_frame_rate"])) == pytest.approx(25 / 30, abs=0.017)
    assert np.allclose(times(output)[::2], times("in.mkv"), atol=0.001)


@cases("options", ("--factor 12",), ("--fpsnum 260",))
def test_a_timecode_that_would_count_too_fast_is_named(vsbin, options):
    ffmpeg(f"{card(25)} -frames:v 2 -timecode 01:00:00:20 in.mov")
    assert vsbin(f"in.mov out.mov {options}") == ["vsbin: .mov cannot hold the timecode"]


@given(frames=st.integers(0, 2_000_000), more=st.integers(0, 40_000))
def test_drop_frame_timecode_counts_every_frame_once(frames, more):
    def label(start, later):
        return timecode.converted(start, VIDEO, VIDEO, float(later / VIDEO))

    hour, minute, second, frame = map(int, re.split(r"\D", first := label("00:00:00;00", frames)))
    minutes = 60 * hour + minute
    assert (60 * minutes + second) * 30 + frame - 2 * (minutes - minutes // 10) == frames
    assert second or frame >= 2 or minute % 10 == 0
    assert label(first, more) == label("00:00:00;00", frames + more)


def write_phone_video(name, more=""):
    settings = " ".join(f"-metadata {key}={value}" for key, value in PHONE.items())
    dated = "-metadata creation_time=2020-01-01T18:04:05Z"
    ffmpeg(f"{card()} -frames:v 2 -movflags use_metadata_tags {settings} {dated} {more} {name}")


@cases("source output", ("in.mov", "out.mov"), ("in.mp4", "out.mp4"), ("in.mkv", "out.mp4"), ("in.mov", "out.webm"))
def test_a_phones_tags_are_kept(vsbin, source, output):
    write_phone_video(source)
    assert vsbin(f"{source} {output} --encoder '-movflags faststart'") == []
    assert PHONE.items() <= tags(output).items()
    assert tags(output)["creation_time"].startswith("2020-01-01T18:04:05")
    assert tags(output).get("major_brand") in (None, "qt  " if output == "out.mov" else "isom")


@cases("output lost", ("out.mp4", "com.android.version, com.apple.quicktime.creationdate, mood"), ("%d.png", "title"))
def test_tags_that_the_output_cannot_hold_are_named(vsbin, output, lost):
    ffmpeg(f"{card()} -frames:v 1 cover.png")
    cover = "-attach cover.png -metadata:s:t mimetype=image/png"
    write_phone_video("in.mkv", f"-metadata mood=calm -metadata title=Holiday {cover}")
    assert vsbin(f"in.mkv {output}")[-1].endswith(lost)


def write_sphere(name, spatial):
    """ffmpeg has no option for a projection, so it is given one as vsbin gives it."""
    header = raw_stream.header(Pixels("gray", 8), (96, 64), Fraction(10), {}, spatial)
    frames = (raw_stream.cluster(bytes(96 * 64), Fraction(n, 10), Fraction(n + 1, 10)) for n in range(2))
    ffmpeg(f"-i - -pix_fmt yuv420p -strict unofficial {name}", input=header + b"".join(frames))


def side_data(name):
    video = streams(name)[0]
    return video["sample_aspect_ratio"], sorted(
        video.get("side_data_list", ()), key=lambda data: data["side_data_type"]
    )


HALF_SPHERE = bytes.fromhex("00000000" * 3 + "3fffffff" * 2)


@cases(
    "source output spatial",
    ("in.mp4", "out.mp4", Spatial(3, 1, bytes(20), (90, -10, 5))),
    ("in.mp4", "out.mp4", Spatial(1, 1, HALF_SPHERE, (0, 0, 0))),
    ("in.mp4", "out.mkv", Spatial(1, 2, bytes(11) + b"\4", (0, 0, 0))),
    ("in.mkv", "out.webm", Spatial(11, 1, bytes(20), (0, 0, 0))),
)
def test_a_projection_and_a_3d_layout_are_kept(vsbin, source, output, spatial):
    write_sphere(source, spatial)
    assert [data["side_data_type"] for data in side_data(source)[1]] == ["Spherical Mapping", "Stereo 3D"]
    assert vsbin(f"{source} {output}") == []
    assert side_data(output) == side_data(source)


@cases("output", ("%d.png",), ("out.mov",))
def test_a_projection_and_a_3d_layout_that_the_output_cannot_hold_are_named(vsbin, output):
    write_sphere("in.mkv", Spatial(3, 1, bytes(20), (0, 0, 0)))
    assert [line.partition("cannot hold ")[2] for line in vsbin(f"in.mkv {output}")] == [
        "the 360° projection",
        "the 3D layout",
    ]


@cases("output", ("out.mkv",), ("out.mp4",))
def test_a_3d_layout_that_only_the_frames_state_is_kept(vsbin, output):
    ffmpeg(f"{card()} -frames:v 2 -c:v libx264 -x264-params frame-packing=4 in.ts")
    assert vsbin(f"in.ts {output}") == []
    assert side_data(output)[1][0]["type"] == "top and bottom"


@cases("output options", ("out.mkv", "--end 0.35"), ("out.mp4", "--slow 2"))
def test_a_chapters_title_may_end_in_a_backslash(vsbin, output, options):
    titles = ["C:\\", "a=b;#\\\\", "Last"]
    entries = "".join(f"[CHAPTER]\nTIMEBASE=1/10\nSTART={n}\nEND={n + 1}\n" for n in range(3))
    Path("chapters.txt").write_text(f";FFMETADATA1\n{entries}")
    naming = " ".join(f"-metadata:c:{n} 'title={title}'" for n, title in enumerate(titles))
    ffmpeg(f"{card(10)} -i chapters.txt {naming} -t 0.4 in.mkv")
    vsbin(f"in.mkv {output} {options}")
    assert [each["tags"]["title"] for each in probe(f"-show_chapters {output}")["chapters"]] == titles


@cases("output", ("out%d.png",), ("out%d.jpg",))
def test_pictures_keep_their_icc_profile(vsbin, output):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for number in (1, 2):
        Image.new("RGB", (96, 64), "teal").save(f"{number}.png", icc_profile=profile)
    assert vsbin(f"%d.png {output}") == []
    with Image.open(output % 4) as picture:
        assert picture.info["icc_profile"] == profile
        assert picture.getpixel((9, 9)) == pytest.approx((0, 128, 128), abs=2)


def with_captions(stream):
    """MPEG-2 video that shows "Hi" from its fourth frame to its ninth."""
    pairs = {0: "9420", 1: "9470", 2: "c8e9", 3: "942f", 8: "942c"}
    first, *pictures = re.split(rb"(?=\0\0\x01\x01)", stream)
    data = (
        b"\0\0\1\xb2GA94\3\x41\xff\xfc" + bytes.fromhex(pairs.get(n, "8080")) + b"\xff" for n in range(len(pictures))
    )
    return first + b"".join(map(bytes.__add__, data, pictures))


@cases("output options start", ("out.mkv", "", 0.12), ("out.mp4", "--start 0.08", 0.04))
def test_closed_captions_become_subtitles(vsbin, output, options, start):
    Path("raw.m2v").write_bytes(with_captions(ffmpeg(f"{card(25)} -frames:v 12 -f mpeg2video -")))
    ffmpeg('-fflags +genpts -i raw.m2v -c copy "file:it\'s [a]: b,c.ts"')
    assert vsbin(f'"it\'s [a]: b,c.ts" {output} --factor 1 {options}') == [
        "vsbin: the closed captions become a stream of subtitles"
    ]
    ((begin, end, text),) = subtitles(output)
    assert (begin, end, "Hi" in text) == pytest.approx((start, start + 0.2, True), abs=0.011)


@cases("output", ("out.mp4",), ("out.mov",))
def test_a_gopros_telemetry_is_kept(vsbin, output):
    Path("data").write_bytes(b"DEVC" * 1000)
    ffmpeg(f"{card()} -f data -i data -map 0 -map 1 -t 0.2 -c:v libx264 -c:d copy -bsf:d setts=ts=N*3000 in.ts")
    ffmpeg("-i in.ts -map 0 -c copy -tag:d gpmd -bsf:d setts=duration=3000 in.mp4")
    assert vsbin(f"in.mp4 {output}") == []
    assert ffmpeg(f"-i {output} -map 0:d -c copy -f data -") == b"DEVC" * 1000
