"""vsbin run keeps the picture's codes, tags, size and transparency."""

from pathlib import Path

import numpy as np
import pytest
from clips import HEIGHT, WIDTH, psnr
from media import (
    LOSSLESS,
    SIZE,
    card,
    cases,
    decoded,
    ffmpeg,
    frames,
    probe,
    streams,
    times,
    vsbin,
)

__all__ = ["vsbin"]

TAGS = ("color_range", "color_space", "color_transfer", "color_primaries")
PQ = "format=yuv420p10le,setparams=colorspace=bt2020nc:color_trc=smpte2084:color_primaries=bt2020"
GRADE = "max-cll=1200,340:master-display=G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(10000000,20)"
DISC = "format=yuva444p,geq=lum='p(X,Y)':cb='p(X,Y)':cr='p(X,Y)':a='255*lt(hypot(X-40-2*N,Y-32),20)'"


def first_frame(name):
    return ffmpeg(f"-i {name} -frames:v 1 -f rawvideo -")


def hdr10(name):
    facts = probe(f"-select_streams v -show_streams -show_frames -read_intervals %+#1 {name}")
    blocks = [data for part in facts["streams"] + facts["frames"] for data in part.get("side_data_list", ())]
    values = {key: value for data in blocks for key, value in data.items()}
    keys = ("max_content", "max_average", "max_luminance", "min_luminance", "red_x", "green_y", "white_point_x")
    return [np.divide(*map(float, f"{values[key]}/1".split("/")[:2])) for key in keys]


@cases(
    "tags output options",
    *[("range=tv:colorspace=bt709:color_trc=bt709:color_primaries=bt709", "out.mp4", "")] * 2,
    ("range=pc:colorspace=bt709:color_trc=iec61966-2-1:color_primaries=smpte432", "out.mkv", "-pix_fmt yuv444p"),
    ("range=pc:colorspace=bt470bg:color_trc=smpte170m:color_primaries=bt470bg", "out.webm", ""),
)
def test_a_colour_keeps_its_codes_and_tags(vsbin, tags, output, options):
    ffmpeg(f"-f lavfi -i color=s={SIZE} -vf geq=81:107:192,setparams={tags} -frames:v 2 -c:v ffv1 in.mkv")
    assert vsbin(f"in.mkv {output} --encoder '{options}'") == []
    codes = np.frombuffer(first_frame(output), np.uint8)
    assert np.allclose([codes[0], codes[WIDTH * HEIGHT], codes[-1]], [81, 107, 192], atol=1)
    (video,) = streams(output)
    assert [video.get(tag) for tag in TAGS] == [setting.partition("=")[2] for setting in tags.split(":")]


@cases(
    "output options codec",
    ("out.mp4", "", "hevc"),
    ("out.mp4", "", "hevc"),
    ("out.mkv", "--encoder '-c:v libx265 -x265-params bframes=0'", "hevc"),
    ("out.webm", "", "vp9"),
)
def test_hdr10_keeps_its_metadata_in_a_codec_made_for_it(vsbin, output, options, codec):
    ffmpeg(f"{card()} -vf {PQ} -frames:v 2 -c:v libx265 -x265-params 'log-level=none:{GRADE}' in.mp4")
    assert vsbin(f"in.mp4 {output} {options}") == []
    (video,) = streams(output)
    assert (video["codec_name"], video["pix_fmt"], video["color_transfer"]) == (codec, "yuv420p10le", "smpte2084")
    assert output != "out.mp4" or video["codec_tag_string"] == "hvc1"
    assert np.allclose(hdr10(output), [1200, 340, 1000, 0.002, 0.708, 0.797, 0.3127], rtol=1e-3)


def test_hdr10_that_only_the_container_held_reaches_the_stream(vsbin):
    ffmpeg(f"{card()} -vf {PQ} -frames:v 2 -c:v libx265 -x265-params 'log-level=none:{GRADE}' in.mp4")
    vsbin("in.mp4 vp9.webm --factor 1")
    vsbin("vp9.webm out.mkv")
    ffmpeg("-i out.mkv -c copy bare.hevc")
    assert np.allclose(hdr10("bare.hevc"), hdr10("in.mp4"), rtol=1e-3)
    said = " ".join(vsbin("in.mp4 %d.bmp"))
    assert "cannot hold the HDR10 metadata" in said
    assert "keeps 8 of the source's 10 bits" in said


@cases(
    "making source output",
    ("-c:v qtrle", "in.mov", "out.mkv"),
    ("-c:v prores_ks -profile:v 4444", "in.mov", "out.mov"),
    ("-c:v libvpx-vp9 -pix_fmt yuva420p", "in.webm", "out.webm"),
    ("-c:v png", "%d.png", "out%d.png"),
)
def test_transparency_is_kept_and_moves_with_the_picture(vsbin, making, source, output):
    ffmpeg(f'{card()} -vf "{DISC}" -frames:v 3 {making} {source}')
    assert not any("transparency" in line for line in vsbin(f"{source} {output}"))
    alpha = decoded(output, "rgba", reading="-c:v libvpx-vp9" if output == "out.webm" else "")[:5, ..., 3] / 255
    assert np.allclose(alpha.sum((1, 2)), np.pi * 20**2, rtol=0.03)
    assert np.allclose((alpha.sum(1) * np.arange(WIDTH)).sum(1) / alpha.sum((1, 2)), 40 + np.arange(5), atol=0.4)


@pytest.mark.parametrize("choice", ["out.mp4", "out.mov --encoder '-c:v libx264'"])
def test_transparency_that_the_users_choice_cannot_hold_is_named(vsbin, choice):
    ffmpeg(f'{card()} -vf "{DISC}" -frames:v 2 -c:v ffv1 in.mkv')
    assert vsbin(f"in.mkv {choice}") == ["vsbin: h264 in this output cannot hold the transparency, so it is left out"]
    assert len(times(choice.split()[0])) == 4


def test_an_odd_size_keeps_every_sample(vsbin):
    ffmpeg(f"{card()} -vf scale=95:63 -frames:v 3 -c:v libvpx-vp9 in.webm")
    vsbin(f"in.webm out.mkv {LOSSLESS}")
    assert first_frame("out.mkv") == first_frame("in.webm")


@pytest.mark.parametrize(
    ("choice", "size", "notes"),
    [
        ("out.mp4", (95, 63), 0),
        ("out.mov", (95, 63), 0),
        ("out.mkv --encoder '-c:v libx264'", (95, 63), 0),
        ("out.mkv --encoder '-c:v libx264 -pix_fmt yuv420p'", (96, 64), 1),
    ],
)
def test_an_odd_size_is_never_cropped(vsbin, choice, size, notes):
    ffmpeg(f"{card()} -vf scale=95:63 -frames:v 2 -c:v mjpeg -q:v 2 -pix_fmt yuvj420p in.avi")
    assert ["odd size" in line for line in vsbin(f"in.avi {choice}")] == [True] * notes
    output = choice.split()[0]
    assert {(frame.width, frame.height) for frame in frames(output, video=0)} == {size}
    assert psnr(decoded(output, size=size)[0, :63, :95] / 255, decoded("in.avi", size=(95, 63))[0] / 255) > 30


@pytest.mark.parametrize("source", ["in.mkv", "in.avi"])
def test_an_odd_size_is_sought_exactly(vsbin, source):
    ffmpeg(f"{card(25)} -vf scale=95:63 -frames:v 150 -g 20 -c:v mpeg4 {source}")
    vsbin(f"{source} out.mkv --start 5 --end 5.2 {LOSSLESS}")
    assert np.array_equal(decoded("out.mkv", size=(95, 63))[::2], decoded(source, size=(95, 63))[125:130])


@cases("pixel_format angle size", ("yuv420p", 270, (95, 63)), ("yuv422p10le", 90, (96, 64)), ("yuv411p", 90, (96, 64)))
def test_a_rotated_video_stays_upright(vsbin, pixel_format, angle, size):
    ffmpeg(f"{card()} -vf scale={size[1]}:{size[0]},setsar=2 -frames:v 2 -c:v ffv1 -pix_fmt {pixel_format} stored.mov")
    turning = "-display_rotation" if b"-display_rotation" in ffmpeg("-h full") else None
    reading, writing = (f"{turning} {angle}", "") if turning else ("", f"-metadata:s:v rotate={angle}")
    ffmpeg(f"{reading} -i stored.mov -c copy {writing} in.mov")
    vsbin("in.mov out.mp4")
    assert psnr(decoded("out.mp4", size=size)[0] / 255, decoded("in.mov", size=size)[0] / 255) > 30
    assert streams("out.mp4")[0]["sample_aspect_ratio"] == "1:2"


def test_a_gif_keeps_its_colours_and_delays_in_a_file_that_players_accept(vsbin):
    delays = "settb=1/100,setpts='4*N+30*gte(N,2)'"
    flat = f'-f lavfi -i "color=0xDB4855:s={SIZE},format=rgb24,split[a][b];[a]palettegen=stats_mode=single[p];'
    ffmpeg(f'{flat}[b][p]paletteuse=new=1,{delays}" -frames:v 4 -fps_mode passthrough -final_delay 50 in.gif')
    assert vsbin("in.gif out.mp4") == []
    (video,) = streams("out.mp4")
    assert (video["codec_name"], video["pix_fmt"], video["color_space"]) == ("h264", "yuv420p", "bt709")
    assert np.abs(decoded("out.mp4", "rgb24")[0] - decoded("in.gif", "rgb24")[0]).max() <= 3
    assert np.allclose(times("out.mp4"), [0, 0.02, 0.04, 0.21, 0.38, 0.40, 0.42, 0.67], atol=0.001)
    assert float(video["duration"]) == pytest.approx(0.92, abs=0.002)


@cases(
    "suffix stored read_as",
    ("png", "rgb24", "rgb24"),
    ("png", "rgba64be", "rgba64le"),
    ("png", "gray16be", "gray16le"),
    ("tif", "rgb48le", "rgb48le"),
)
def test_numbered_pictures_come_back_bit_for_bit(vsbin, suffix, stored, read_as):
    Path("100%").mkdir()
    ffmpeg(f"{card()} -vf format=gbrp16le,gblur -frames:v 3 -pix_fmt {stored} -start_number 1001 100%%/a%04d.{suffix}")
    assert vsbin(f"100%/a%04d.{suffix} 100%/new/%05d.{suffix}") == []
    assert sorted(path.name for path in Path("100%/new").iterdir()) == [f"0{n}.{suffix}" for n in range(1001, 1007)]
    before, after = (f"-start_number 1001 -i 100%%/{name}.{suffix}" for name in ("a%04d", "new/%05d"))
    assert streams(after)[0]["pix_fmt"] == stored
    before, after = (
        np.frombuffer(ffmpeg(f"{name} -pix_fmt {read_as} -f rawvideo -"), "u1") for name in (before, after)
    )
    assert np.array_equal(after.reshape(6, -1)[::2], before.reshape(3, -1))


def test_video_becomes_pictures_and_pictures_video_in_the_same_colours(vsbin):
    tags = "setparams=range=tv:colorspace=bt709"
    ffmpeg(f"-f lavfi -i color=s={SIZE} -vf geq=81:107:192,{tags} -frames:v 2 -c:v ffv1 in.mkv")
    vsbin("in.mkv %d.png")
    vsbin("in.mkv %d.jpg")
    vsbin("%d.png out.mov --input-fps 24000/1001")
    for name in ("1.png", "1.jpg", "out.mov"):
        assert np.abs(decoded(name, "rgb24")[0] - [190, 46, 31]).max() <= 3
    (video,) = streams("out.mov")
    assert (video["codec_name"], video["r_frame_rate"]) == ("h264", "48000/1001")


def test_a_script_is_a_source_with_its_own_folder_durations_and_transparency(vsbin):
    Path("project").mkdir()
    ffmpeg(f"{card()} -frames:v 4 project/in.mp4")
    Path("project/edit.vpy").write_text(
        "import vapoursynth as vs\n"
        "clip = vs.core.bs.VideoSource('in.mp4', cachemode=0).resize.Bicubic(format=vs.RGBS, matrix_in=6)\n"
        "clip = vs.core.std.Splice([clip[:2], clip[2:].std.AssumeFPS(fpsnum=5)], mismatch=True)\n"
        "clip.set_output(alpha=clip.std.BlankClip(format=vs.GRAYS, color=0.5))\n"
    )
    vsbin("project/edit.vpy out.mkv")
    assert np.allclose(times("out.mkv"), np.cumsum([0, *[1 / 48] * 4, 0.1, 0.1, 0.1]), atol=0.001)
    assert np.abs(decoded("out.mkv", "rgba")[..., 3] - 128).max() <= 1
    assert psnr(decoded("out.mkv")[::2] / 255, decoded("project/in.mp4") / 255) > 33


@cases("layout kind", ("gbrp", "half"), ("gbrap", "half"), ("gbrap", "float"), ("gray", "float"))
def test_exr_pictures_keep_light_beyond_white_and_below_black(vsbin, layout, kind):
    levels = np.array([4, -0.25, 37.5, 0.5][: {"gray": 1, "gbrp": 3, "gbrap": 4}[layout]], "<f4")
    levels *= 1 + (kind == "float") * 2**-16
    Path("light").write_bytes(np.tile(levels.repeat(WIDTH * HEIGHT), 2).tobytes())
    ffmpeg(f"-f rawvideo -pix_fmt {layout}f32le -s {SIZE} -i light -c:v exr -format {kind} %d.exr")
    assert vsbin("%d.exr out%d.exr") == []
    for number, tolerance in ((1, 0), (2, 0.002)):
        (frame,) = frames(f"out{number}.exr", video=0)
        assert frame.format.name == f"{layout}f{16 if kind == 'half' else 32}le"
        planes = [np.frombuffer(plane, "<f2" if kind == "half" else "<f4")[WIDTH * 9 + 9] for plane in frame.planes]
        assert np.allclose(planes, levels, rtol=tolerance, atol=0)


@cases("output", ("%d.exr",), ("%d.exr",))
def test_video_becomes_exr_pictures_with_its_own_values_times_its_alpha(vsbin, output):
    ffmpeg(f"-f lavfi -i color=0x336699@0.5:s={SIZE},format=rgba -frames:v 2 -c:v png in.mov")
    assert "not in linear light" in vsbin(f"in.mov {output}")[0]
    (frame,) = frames("2.exr", video=0)
    assert np.allclose([np.frombuffer(plane, "<f2")[0] for plane in frame.planes], [0.2, 0.3, 0.1, 0.5], atol=0.005)
