"""vsbin run keeps to what a player shows: dropped frames, rests, edit lists, last pictures and cut files."""

import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from clips import HEIGHT, WIDTH, write_video
from media import (
    card,
    cases,
    clap,
    codecs,
    decoded,
    ffmpeg,
    flash_time,
    lag,
    probe,
    sound,
    subtitles,
    times,
    tone,
    tone_time,
    vsbin,
    write_subtitles,
)
from PIL import Image

__all__ = ["vsbin"]

IN_STEP = 0.025


@cases(
    "making source",
    ("libx264 -bf 0", "in.avi"),
    ("libx264", "in.avi"),
    ("mjpeg", "in.avi"),
    ("libx264 -bf 0", "in.asf"),
)
def test_frames_dropped_in_capture_leave_the_sound_in_step(vsbin, making, source):
    dropped = "select='not(between(n,3,7)+eq(n,11))'"
    ffmpeg(f'{clap(25, 0.6)} -t 0.8 -vf "{dropped}" -fps_mode passthrough -c:v {making} -c:a pcm_s16le {source}')
    vsbin(f"{source} out.mkv --factor 1")
    assert np.allclose(times("out.mkv") * 25, [0, 1, 2, 8, 9, 10, *range(12, 20)], atol=0.03)
    assert abs(lag("out.mkv")) < 0.002


def write_box(name, rate, timing, lefts):
    """A white box whose left edge stands at each of `lefts` in turn."""
    pictures = np.zeros((len(lefts), 3, HEIGHT, WIDTH))
    for picture, left in zip(pictures, lefts, strict=True):
        picture[:, 20:44, left : left + 24] = 1
    retiming = ["-vf", f"settb=1/1000,setpts='{timing}'", "-fps_mode", "passthrough", "-enc_time_base", "1/1000"]
    write_video(name, pictures, *retiming, fps=rate)


def lefts_of(name):
    """By the box's centre of light."""
    columns = decoded(name)[:, 24:40, :, 0].mean(1)
    return (columns * np.arange(WIDTH)).sum(1) / columns.sum(1) - 11.5


@cases(
    "options output", ("", "out.mp4"), ("--factor 2.5", "out.mkv"), ("--fpsnum 15", "out.mkv"), ("--slow 2", "out.mov")
)
def test_nothing_is_invented_during_a_rest_in_a_recording(vsbin, options, output):
    write_box("in.mkv", 10, "100*N+gte(N,3)*900", [20, 24, 28, 36, 40, 44])
    vsbin(f"in.mkv {output} {options}")
    shown, lefts = times(output) / (2 if "slow" in options else 1), lefts_of(output)
    on_screen = lefts[np.searchsorted(shown, np.arange(0.21, 1.19, 0.01)) - 1]
    assert np.allclose(on_screen, 28, atol=0.5)
    assert lefts[1] == pytest.approx(20 + 40 * shown[1], abs=0.7)


@pytest.mark.parametrize("timing", ["1000*N", "1000*N+gte(N,2)*300"])
def test_a_frame_a_second_is_no_rest(vsbin, timing):
    write_box("in.mkv", 1, timing, [20, 24, 28, 32])
    vsbin("in.mkv out.mkv")
    assert np.allclose(lefts_of("out.mkv")[:7], np.arange(20, 34, 2), atol=0.5)


def test_a_target_rate_moves_evenly_across_dropped_frames(vsbin):
    write_box("in.mkv", 10, "100*N+gte(N,3)*200", [20, 22, 24, 30, 32, 34])
    vsbin("in.mkv out.mkv --fpsnum 20")
    assert np.allclose(times("out.mkv"), np.arange(16) / 20)
    assert np.allclose(lefts_of("out.mkv")[:15], np.arange(20, 35), atol=0.5)


@cases("rate options expected", (25, "--fpsnum 24", 24), (60, "--factor 0.4", 24), (50, "--fpsnum 10 --start 0.2", 10))
def test_a_lower_rate_keeps_the_sound_in_step(vsbin, rate, options, expected):
    ffmpeg(f"{clap(rate, 1)} -t 1.2 -c:a pcm_s16le in.mkv")
    vsbin(f"in.mkv out.mkv {options}")
    length = 1 if "start" in options else 1.2
    assert np.allclose(times("out.mkv"), np.arange(round(length * expected)) / expected, atol=0.001)
    assert abs(lag("out.mkv")) < 0.002


@cases("start left output", (0.2, 28, "still.png"), (0.125, 25, "still.jpg"), (0.9, 32, "still.tif"))
def test_a_still_is_made_at_the_very_instant_asked_for(vsbin, start, left, output):
    write_box("in.mkv", 10, "100*N+gte(N,4)*900", [20, 24, 28, 32, 36, 40])
    assert vsbin(f"in.mkv {output} --start {start}") == []
    assert lefts_of(output) == pytest.approx([left], abs=0.3)
    assert {path.name for path in Path().iterdir()} == {"in.mkv", output}


@cases("timing output", ("20*N", "out.mkv"), ("20*N+gte(N,14)*30", "out.mp4"), ("20*N", "still.png --start 0.1"))
def test_an_output_shutter_blurs_by_its_share_of_the_new_frames_time(vsbin, timing, output):
    """The box moves 15 pixels in each new frame's time, so 240 degrees spread its edges over 10."""
    write_box("plain.mkv", 50, timing, range(10, 58, 3))
    ffmpeg(f"-i plain.mkv -t 0.3 {tone(0.2)} -c:v copy -c:a pcm_s16le in.mkv")
    vsbin(f"in.mkv {output} --fpsnum 10 --output-shutter 240")
    name, number = output.split()[0], int("out" in output)
    light = (decoded(name)[number, 28:36, :, 0].mean(0) / 255) ** 2.2
    assert (light * np.arange(WIDTH)).sum() / light.sum() - 11.5 == pytest.approx(25, abs=0.5)
    assert np.count_nonzero((light > 0.1) & (light < 0.9)) == pytest.approx(2 * 8, abs=2)
    assert not number or (times(name)[2], tone_time(name)) == pytest.approx((0.2, 0.2), abs=0.002)


def test_a_frame_that_is_replaced_is_made_from_its_neighbours(vsbin):
    write_box("in.mkv", 10, "100*N", [20, 22, 70, 0, 28, 30])
    vsbin("in.mkv out.mkv --replace 2,3 --factor 1")
    assert np.allclose(lefts_of("out.mkv"), np.arange(20, 32, 2), atol=0.5)


def write_edited(name, *edits):
    """Gives each track of whole.mov an edit list. An edit is a start and a length, and no start leaves it empty."""
    data = bytearray(Path("whole.mov").read_bytes())
    movie = data.rindex(b"moov") - 4
    for at in reversed([match.start() - 4 for match in re.finditer(b"elst", data) if match.start() > movie]):
        size, rate = int.from_bytes(data[at : at + 4]), int.from_bytes(data[data.index(b"mdhd", at) + 16 :][:4])
        zero = int.from_bytes(data[at + size - 8 : at + size - 4])
        starts = [-1 if start is None else zero + round(start * rate) for start, _ in edits]
        entries = [struct.pack(">Iii", round(e[1] * 1000), s, 1 << 16) for e, s in zip(edits, starts, strict=True)]
        box = struct.pack(">I4sII", 16 + 12 * len(edits), b"elst", 0, len(edits)) + b"".join(entries)
        for parent in (movie, data.rindex(b"trak", 0, at) - 4, at - 8):
            data[parent : parent + 4] = (int.from_bytes(data[parent : parent + 4]) + len(box) - size).to_bytes(4)
        data[at : at + size] = box
    Path(name).write_bytes(data)


@cases(
    "audio edits output codec",
    ("aac", [(1.2, 0.6)], "out.mkv", "aac"),
    ("aac", [(1.2, 0.6)], "out.mkv", "aac"),
    ("aac", [(1.2, 0.6)], "out.mp4", "aac"),
    ("pcm_s16le", [(1.2, 0.6)], "out.mkv", "pcm_s16le"),
    ("aac", [(0, 0.2), (1.4, 0.4)], "out.mkv", "flac"),
    ("aac", [(0, 0.2), (1.4, 0.4)], "out.mp4", "aac"),
    ("pcm_s16le", [(0, 0.2), (1.4, 0.4)], "out.mov", "pcm_s16le"),
    ("aac", [(None, 0.5), (1.2, 0.6)], "out.mp4", "aac"),
)
def test_what_an_edit_list_hides_stays_hidden(vsbin, audio, edits, output, codec):
    """A tone that is edited out comes before the clap, and another after the end."""
    hidden = "-af \"aeval='val(0)+0.8*sin(6000*t)*between(t,0.3,1.1)',aformat=channel_layouts=mono\""
    ffmpeg(f"{clap(10, 1.6)} -t 2.4 {hidden} -c:a {audio} whole.mov")
    write_edited("in.mov", *edits)
    vsbin(f"in.mov {output} --factor 1")
    assert codecs(output) == ["h264", codec]
    assert np.allclose(times(output), np.arange(6) / 10, atol=IN_STEP)
    assert (flash_time(output), tone_time(output)) == pytest.approx((0.4, 0.4), abs=IN_STEP)
    assert len(sound(output)) / 48000 == pytest.approx(0.6, abs=0.05)


@cases("output", ("out.mkv",), ("out.mkv",), ("out.mp4",))
def test_an_edit_list_trims_subtitles_and_a_second_video_too(vsbin, output):
    write_subtitles("lines.srt", (0.1, 0.4, "early"), (1.4, 1.6, "in"))
    ffmpeg(f"{card(10)} -i lines.srt -map 0 -map 0 -map 1 -t 2 -c:s mov_text whole.mov")
    write_edited("in.mov", (1.2, 0.6))
    vsbin(f"in.mov {output} --factor 1")
    assert np.allclose([times(output), times(output, video=1)], np.arange(6) / 10, atol=0.001)
    assert [text for *_, text in subtitles(output)] == ["in"]


@cases(
    "source last output",
    ("in.png", 1500, "out.mp4"),
    ("in.webp", 1500, "out.mkv"),
    ("in.avif", 1500, "out.webm"),
    ("in.avif", 150, "out.mp4"),
    ("in.gif", 30, "out.mkv"),
    ("in.mkv", 1500, "out.mov"),
    ("in.mov", 1500, "out.mkv"),
    ("in.avi", 1500, "out.mp4"),
)
def test_the_last_picture_stays_as_long_as_it_did(vsbin, source, last, output):
    pictures = [Image.new("RGB", (WIDTH, HEIGHT), (60 * n, 90, 200)) for n in range(4)]
    delays = [100, 100, 100, last]
    is_video = source.endswith(("mkv", "mov", "avi"))
    pictures[0].save("in.gif" if is_video else source, save_all=True, append_images=pictures[1:], duration=delays)
    if is_video:
        with av.open("in.gif") as gif, av.open(source, "w") as file:
            stream = file.add_stream("mjpeg", 10, width=WIDTH, height=HEIGHT, pix_fmt="yuvj420p")
            for frame, delay in zip(gif.decode(), delays, strict=True):
                (packet,) = stream.encode(frame)
                packet.duration = round(delay / 1000 / packet.time_base)
                file.mux(packet)
    assert vsbin(f"{source} {output}") == []
    assert np.allclose(times(output)[:7], np.arange(7) / 20, atol=0.001)
    assert float(probe(f"-show_format {output}")["format"]["duration"]) == pytest.approx(0.3 + last / 1000, abs=0.002)


@cases(
    "name making",
    ("in.avi", "-c:v mpeg4 -c:a pcm_s16le"),
    ("in.avi", "-c:v libx264 -an"),
    ("in.avi", "-c:v ffv1 -c:a pcm_s16le"),
    ("in.wmv", "-q:v 1"),
    ("in.wmv", "-q:v 1 -an"),
    ("in.flv", "-ar 44100"),
    ("in.mp4", "-movflags faststart"),
    ("in.mkv", ""),
)
def test_a_truncated_file_is_refused_wherever_it_was_cut_with_the_end_that_works(vsbin, name, making):
    ffmpeg(f"{card(25)} {tone()} -t 1.6 {making} whole{name[2:]}")
    starts = sorted(
        {int(packet["pos"]) for packet in probe(f"-select_streams v -show_packets whole{name[2:]}")["packets"]}
    )
    for end in (starts[len(starts) * 4 // 5] + 40, starts[len(starts) // 2] - (8 if name == "in.avi" else 0)):
        Path(name).write_bytes(Path(f"whole{name[2:]}").read_bytes()[:end])
        (said,) = vsbin(f"{name} out.mkv", status=1)
        assert re.search(r"truncated or damaged: only [\d.]+ of its 1\.6\d seconds can be read; pass --end", said)
    vsbin(f"{name} out.mkv --factor 1 {said.partition('; pass ')[2].removesuffix(' to take those')}")
    assert len(times("out.mkv")) == pytest.approx(
        len(probe(f"-select_streams v -show_packets {name}")["packets"]), abs=1
    )


@cases("name", ("in.avi",), ("in.wmv",), ("in.flv",))
def test_a_whole_file_whose_sound_outlasts_its_picture_is_not_truncated(vsbin, name):
    ffmpeg(f"-t 0.2 {card(25)} -t 1 {tone()} -ar 44100 {name}")
    assert not any("damaged" in line for line in vsbin(f"{name} out.mkv --factor 1"))
    assert len(times("out.mkv")) == 5


def test_an_avi_that_was_written_to_a_pipe_is_not_truncated(vsbin):
    Path("in.avi").write_bytes(ffmpeg(f"{card(25)} -t 0.2 -f avi -"))
    assert vsbin("in.avi out.mkv --factor 1") == []
    assert np.allclose(times("out.mkv"), np.arange(5) / 25)
