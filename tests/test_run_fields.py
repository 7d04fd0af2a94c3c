"""vsbin run on interlaced and telecined video."""

import re
from pathlib import Path

import numpy as np
import pytest
from clips import film, psnr, write_video
from media import LOSSLESS, cases, decoded, ffmpeg, streams, times, vsbin

__all__ = ["vsbin"]

DVD = "-c:v mpeg2video -q:v 2"
FLAGGED = f"{DVD} -flags +ildct+ilme"


def write_pan(count, fps):
    return decoded(write_video("pan.mkv", film(range(count), velocity=(3, 0)), fps=fps))


def shown(name, pictures):
    """For each frame, which picture it is most like."""
    errors = ((decoded(name)[:, None] - pictures) ** 2).mean((2, 3, 4))
    return errors.argmin(1).tolist()


def assert_even(name, rate):
    found = times(name)
    assert np.allclose(found - found[0], np.arange(len(found)) / rate, atol=0.0011)


def with_pulldown_flags(stream):
    """MPEG-2 film, marked as a DVD's is."""
    data = bytearray(stream)
    for header in re.finditer(rb"\0\0\x01\xb3", stream):
        data[header.end() + 3] = data[header.end() + 3] & 0xF0 | 4  # 29.97 fps
    for extension in re.finditer(rb"\0\0\x01\xb5[\x10-\x1f]", stream):
        data[extension.end()] &= 0xF7  # not a progressive sequence
    for number, picture in enumerate(re.finditer(rb"\0\0\x01\xb5[\x80-\x8f]", stream)):
        is_top_first, repeats = number % 4 in (0, 3), number % 2 == 0
        data[picture.end() + 2] = data[picture.end() + 2] & 0x7D | is_top_first << 7 | repeats << 1
    return bytes(data)


@cases("order making", ("tff", FLAGGED), ("bff", "-c:v ffv1 -pix_fmt yuv422p10le"))
def test_each_field_of_interlaced_video_becomes_a_frame(vsbin, order, making):
    pictures = write_pan(12, 50)
    ffmpeg(f"-i pan.mkv -vf interlace={order}:lowpass=0 {making} in.mkv")
    assert "deinterlacing it with bwdif" in vsbin(f"in.mkv out.mkv {LOSSLESS}")[0]
    assert shown("out.mkv", pictures) == list(range(12))
    assert psnr(decoded("out.mkv") / 255, pictures / 255) > 30
    assert streams("out.mkv")[0]["field_order"] == "progressive"
    assert_even("out.mkv", 50)


@pytest.mark.parametrize("factor", [1, 3])
def test_factor_counts_from_the_files_rate(vsbin, factor):
    write_pan(8, "60000/1001")
    ffmpeg(f"-i pan.mkv -vf interlace {FLAGGED} in.ts")
    vsbin(f"in.ts out.mkv --factor {factor}")
    assert len(times("out.mkv")) == 4 * factor
    assert_even("out.mkv", factor * 30000 / 1001)


@pytest.mark.parametrize(("flags", "options"), [(FLAGGED, ""), (DVD, "--fields telecine")])
def test_hard_telecined_film_is_recovered(vsbin, flags, options):
    pictures = write_pan(16, "24000/1001")
    ffmpeg(f"-i pan.mkv -vf telecine,setfield=tff {flags} in.vob")
    assert "recovering the film with vivtc" in vsbin(f"in.vob out.mkv {options} {LOSSLESS}")[0]
    assert shown("out.mkv", pictures)[::2] == list(range(16))
    assert psnr(decoded("out.mkv")[::2] / 255, pictures / 255) > 38
    assert_even("out.mkv", 48000 / 1001)


@cases("source", ("in.vob",), ("in.mkv",))
def test_soft_telecined_film_comes_out_even(vsbin, source):
    write_pan(12, "24000/1001")
    Path("film.m2v").write_bytes(with_pulldown_flags(ffmpeg(f"-i pan.mkv {DVD} -f mpeg2video -")))
    ffmpeg(f"-fflags +genpts -i film.m2v -c copy {source}")
    assert vsbin(f"{source} out.mp4") == []
    assert (streams("out.mp4")[0]["avg_frame_rate"], len(times("out.mp4"))) == ("48000/1001", 24)


def test_a_disc_may_mix_soft_and_hard_telecine(vsbin):
    pictures = write_pan(24, "24000/1001")
    soft = with_pulldown_flags(ffmpeg(f"-i pan.mkv -frames:v 8 {DVD} -f mpeg2video -"))
    rest = "trim=start_frame=8,setpts=PTS-STARTPTS,telecine,setfield=tff"
    Path("film.m2v").write_bytes(soft + ffmpeg(f"-i pan.mkv -vf {rest} {FLAGGED} -f mpeg2video -"))
    ffmpeg("-fflags +genpts -i film.m2v -c copy in.vob")
    vsbin("in.vob out.mkv --factor 1")
    assert shown("out.mkv", pictures) == list(range(24))
    assert_even("out.mkv", 24000 / 1001)


def test_whole_pictures_flagged_as_interlaced_are_left_whole(vsbin):
    write_pan(8, 25)
    ffmpeg(f"-i pan.mkv -vf setfield=tff {FLAGGED} in.mkv")
    assert "pair into whole pictures" in vsbin(f"in.mkv out.mkv {LOSSLESS}")[0]
    assert np.array_equal(decoded("out.mkv")[::2], decoded("in.mkv"))


def test_pictures_that_straddle_two_frames_are_put_together(vsbin):
    pictures = write_pan(12, 25)
    ffmpeg(f"-i pan.mkv -vf phase=b,setfield=tff {FLAGGED} in.mkv")
    assert "pair into whole pictures" in vsbin(f"in.mkv out.mkv --factor 1 {LOSSLESS}")[0]
    assert psnr(decoded("out.mkv")[1:-1] / 255, pictures[shown("out.mkv", pictures)][1:-1] / 255) > 38


def test_an_option_overrides_a_wrong_flag(vsbin):
    pictures = write_pan(8, 50)
    ffmpeg(f"-i pan.mkv -vf interlace=bff:lowpass=0,setfield=tff {FLAGGED} swapped.mkv")
    ffmpeg(f"-i pan.mkv -vf interlace=tff:lowpass=0,setfield=prog {DVD} unflagged.mkv")
    vsbin("swapped.mkv a.mkv --fields bff")
    vsbin("unflagged.mkv b.mkv --fields tff")
    assert shown("a.mkv", pictures) == shown("b.mkv", pictures) == list(range(8))
    assert vsbin(f"swapped.mkv c.mkv --fields progressive {LOSSLESS}") == []
    assert np.array_equal(decoded("c.mkv")[::2], decoded("swapped.mkv"))


def test_a_stray_interlaced_frame_does_not_end_the_job(vsbin):
    Path("in.vpy").write_text(
        "import vapoursynth as vs\n"
        "clip = vs.core.std.BlankClip(width=96, height=64, format=vs.YUV420P8, length=100)\n"
        "(clip + clip[0].std.SetFieldBased(2) + clip).set_output()\n"
    )
    vsbin("in.vpy out.mkv --start 4 --end 4.25")
    assert len(times("out.mkv")) == 12
