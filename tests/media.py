"""Small files made and read with ffmpeg, for the tests of vsbin run."""

import json
import os
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from clips import HEIGHT, ROOT, WIDTH, run

from vsbin.cli import run as run_command
from vsbin.cli.main import main

# The system's make and read every file, whichever ffmpeg vsbin is given.
FFMPEG, FFPROBE = shutil.which("ffmpeg"), shutil.which("ffprobe")
NEWEST = ROOT / ".venv" / "newest-ffmpeg" / "bin"
SIZE = f"{WIDTH}x{HEIGHT}"
LOSSLESS = "--encoder '-c:v ffv1'"
both_ffmpegs = pytest.mark.parametrize("vsbin", ["system", "newest"], indirect=True)


def cases(names, *rows):
    """Parametrises a test, with the two ffmpegs taking turns."""
    turns = [(*row, ("system", "newest")[number % 2]) for number, row in enumerate(rows)]
    return pytest.mark.parametrize((*names.split(), "vsbin"), turns, indirect=["vsbin"])


@pytest.fixture
def vsbin(request, tmp_path, monkeypatch, capfd):
    """Runs `vsbin run` in an empty folder, and returns the lines that it says before its `closing_line`.

    To save time, it starts no Python.
    """
    if getattr(request, "param", None) == "newest":
        if not NEWEST.is_dir():
            pytest.skip("the newest ffmpeg is absent; run scripts/setup_test_ffmpeg")
        monkeypatch.setenv("PATH", str(NEWEST), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_command, "supervised", lambda work: work())

    def command(line, status=0, backend="torch"):
        capfd.readouterr()
        ended = main(["run", "--model", "flow", *(["--backend", backend] if backend else []), *shlex.split(line)])
        said = [line for line in capfd.readouterr().err.splitlines() if line and "frame/s" not in line]
        said = [line for line in said if "s/frame" not in line]
        assert ended == status, said
        command.closing_line = None if status else said.pop()
        return said

    return command


def ffmpeg(line, **options):
    return run(FFMPEG, "-v", "fatal", "-y", *shlex.split(line), **options)


def probe(line):
    return json.loads(run(FFPROBE, "-v", "quiet", "-of", "json", *shlex.split(line)))


def streams(name):
    return probe(f"-show_streams {name}")["streams"]


def codecs(name):
    return [stream["codec_name"] for stream in streams(name)]


def frames(name, **stream):
    """In this process, since starting ffmpeg takes longer than any of these files does."""
    with av.open(name) as file:
        return list(file.decode(**stream))


def times(name, video=0):
    return np.array([frame.time for frame in frames(name, video=video)])


def decoded(name, pixel_format="gray", size=(WIDTH, HEIGHT), reading=""):
    """As (frames, height, width, channels)."""
    data = ffmpeg(f"{reading} -i {name} -map 0:v:0 -fps_mode passthrough -pix_fmt {pixel_format} -f rawvideo -")
    channels = {"gray": 1, "gray16le": 1, "rgb24": 3, "rgb48le": 3, "rgba": 4, "rgba64le": 4}[pixel_format]
    samples = np.frombuffer(data, "<u2" if pixel_format.endswith("le") else "u1")
    return samples.reshape(-1, size[1], size[0], channels).astype(int)


def checksums(name):
    """A line for each frame, with its time and a hash of its samples."""
    listing = ffmpeg(f"-i {name} -map 0:v:0 -fps_mode passthrough -enc_time_base -1 -f framemd5 -").decode()
    return [line for line in listing.splitlines() if not line.startswith("#")]


def card(rate=24):
    return f"-f lavfi -i testsrc2=s={SIZE}:r={rate}"


def tone(after=0):
    return f"-f lavfi -i \"aevalsrc='0.8*sin(6000*t)*gte(t,{after})':s=48000\""


def clap(rate, at):
    """A picture that turns from black to white as a tone begins."""
    white = f"drawbox=c=white:t=fill:enable='gte(t,{at}-0.001)'"
    return f'-f lavfi -i "color=s={SIZE}:r={rate},{white}" {tone(at)}'


def flash_time(name):
    return next(frame.time for frame in frames(name, video=0) if np.mean(frame.to_ndarray(format="rgb24")) > 240)


def _sound_pieces(name):
    mono = av.AudioResampler("flt", "mono", 48000)
    return [(frame.time, piece.to_ndarray()[0]) for frame in frames(name, audio=0) for piece in mono.resample(frame)]


def sound(name):
    return np.concatenate([samples for _, samples in _sound_pieces(name)])


def tone_time(name):
    """By the timestamp of the very packet in which it begins."""
    pieces = ((time, np.flatnonzero(np.abs(samples) > 0.2)) for time, samples in _sound_pieces(name))
    return next(time + loud[0] / 48000 for time, loud in pieces if len(loud))


def lag(name):
    return flash_time(name) - tone_time(name)


def subtitles(name):
    """Each line's start, end and text."""
    blocks = ffmpeg(f"-copyts -i {name} -map 0:s:0 -f srt -").decode().replace("\r", "").strip().split("\n\n")
    lines = [block.splitlines() for block in blocks]
    return [(*(float(time[6:].replace(",", ".")) for time in line[1].split(" --> ")), line[2]) for line in lines]


def write_subtitles(name, *lines):
    stamp = "00:00:{:06.3f}".format
    blocks = (f"{n}\n{stamp(start)} --> {stamp(end)}\n{text}\n\n" for n, (start, end, text) in enumerate(lines, 1))
    Path(name).write_text("".join(blocks).replace(".", ","))


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
