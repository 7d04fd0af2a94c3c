"""Which chunks of an earlier run are kept, made again or left alone. At a frame in five seconds, a chunk has four."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from media import LOSSLESS, card, checksums, contents, decoded, ffmpeg, vsbin

from vsbin.jobs import identity, report
from vsbin.jobs.writing.chunks import Chunk

__all__ = ["vsbin"]

RESUMING = "vsbin: resuming, with {} of {} chunks done".format


@pytest.fixture
def after_each_chunk(monkeypatch):
    encode = Chunk.encode

    @contextmanager
    def patched(action):
        with monkeypatch.context() as patch:
            patch.setattr(Chunk, "encode", lambda chunk, *rest: (encode(chunk, *rest), action(chunk)))
            yield

    return patched


@pytest.fixture
def begun(vsbin, after_each_chunk):
    """Interrupts a job once it has some chunks, and returns them."""

    def begin(line, count=1):
        def stop(chunk):
            if int(chunk.path.stem) + 1 >= count:
                raise KeyboardInterrupt

        with after_each_chunk(stop):
            vsbin(line, status=130)
        return sorted(Path().glob("**/.vsbin-*/chunks-*/[0-9]*"))

    return begin


def write_source(seconds=20):
    ffmpeg(f"{card(0.2)} -t {seconds} in.mkv")


def damage(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "options",
    [
        "--factor 2 --deblur 1 --dedup 0 --precision auto --device 0 --start 0 --end 99 --backend auto",
        "--fpsnum 2 --fpsden 5 --encoder '-c:v libx264 -crf 16 -c:a flac'",
    ],
)
def test_options_that_mean_the_same_resume(vsbin, begun, options):
    write_source()
    begun("in.mkv out.mkv")
    assert vsbin(f"in.mkv out.mkv {options}") == [RESUMING(1, 2)]
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("options", ["--end 5", "--scene-threshold 0"])
def test_other_options_leave_the_chunks_and_say_where(vsbin, begun, options):
    write_source()
    (chunk,) = begun("in.mkv out.mkv")
    (said,) = vsbin(f"in.mkv out.mkv {options}")
    assert f"left in {chunk.parent.absolute()}" in said
    assert vsbin("in.mkv out.mkv --overwrite") == [RESUMING(1, 2)]
    assert not list(Path().glob(".*"))


def test_a_job_left_by_release_0_2_is_neither_deleted_nor_joined(vsbin):
    write_source(10)
    old = Path(".vsbin-bfb00ecc2b7e/chunks-0123456789abcdef")
    old.mkdir(parents=True)
    (old / "000000.mkv").write_text("a night's work")
    (said,) = vsbin("in.mkv out.mkv")
    assert str(old) in said
    assert contents(old) == {old / "000000.mkv": b"a night's work"}
    assert len(checksums("out.mkv")) == 4


def test_a_changed_input_starts_afresh_whatever_its_dates(vsbin, begun):
    def write(colour):
        ffmpeg(f"-f lavfi -i color={colour}:s=96x64:r=0.2 -t 15 -c:v rawvideo -bitexact in.avi")
        os.utime("in.avi", (0, 0))

    write("black")
    begun("in.avi out.mkv")
    write("white")
    vsbin("in.avi out.mkv")
    assert decoded("out.mkv").min() > 250


def test_an_input_that_changes_during_the_work_is_not_joined(vsbin, after_each_chunk):
    write_source(10)
    with after_each_chunk(lambda chunk: os.utime("in.mkv", (0, 0))):
        assert "in.mkv changed during the work" in vsbin("in.mkv out.mkv", status=1)[-1]
    assert vsbin("in.mkv out.mkv") == [RESUMING(1, 1)]


def test_changed_code_starts_afresh_though_the_version_is_the_same(vsbin, begun, monkeypatch, request):
    write_source()
    begun("in.mkv out.mkv")
    package = shutil.copytree(identity.PACKAGE, Path("copy"), ignore=shutil.ignore_patterns("weights", "__pycache__"))
    with (package / "filter" / "planes.py").open("a") as code:
        code.write("BRIGHTEST = 10\n")
    monkeypatch.setattr(identity, "PACKAGE", package)
    identity._code_digest.cache_clear()
    request.addfinalizer(identity._code_digest.cache_clear)
    (said,) = vsbin("in.mkv out.mkv")
    assert "is left in" in said


def test_one_changed_frame_of_what_a_script_reads_is_noticed(vsbin, begun):
    """Frame 1 lies between the frames that are sampled, and its file is read only when it is rendered."""
    Path("in.vpy").write_text(
        "import pathlib, vapoursynth as vs\n"
        "clip = vs.core.std.BlankClip(width=96, height=64, format=vs.YUV420P8, length=48, fpsnum=1)\n"
        "level = lambda: int(pathlib.Path(__file__).with_name('level').read_text())\n"
        "clip.std.FrameEval(lambda n: clip.std.BlankClip(color=[level(), 128, 128]) if n == 1 else clip).set_output()"
    )
    Path("level").write_text("16")
    line = f"in.vpy out.mkv --factor 1 --end 20 {LOSSLESS}"
    begun(line)
    Path("level").write_text("235")
    assert vsbin(line) == [
        "vsbin: some of the script's frames have changed, so the chunks from there on are made again"
    ]
    assert decoded("out.mkv")[1].min() == 255


@pytest.mark.parametrize("harm", [damage, lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_damaged_chunk_is_made_again(vsbin, begun, harm):
    write_source()
    harm(begun(f"in.mkv out.mkv {LOSSLESS}", 2)[0])
    assert RESUMING(1, 2) in vsbin(f"in.mkv out.mkv {LOSSLESS}")
    assert np.array_equal(decoded("out.mkv")[::2], decoded("in.mkv"))


def test_a_chunk_that_is_damaged_while_the_next_is_made_is_made_again(vsbin, after_each_chunk):
    write_source()
    with after_each_chunk(lambda chunk: int(chunk.path.stem) and damage(chunk.path.with_stem("000000"))):
        assert vsbin(f"in.mkv out.mkv {LOSSLESS}") == ["vsbin: chunk 000000.mkv is damaged, and is made again"]
    assert np.array_equal(decoded("out.mkv")[::2], decoded("in.mkv"))


def test_a_disk_that_damages_every_chunk_is_named(vsbin, after_each_chunk):
    write_source(10)
    with after_each_chunk(lambda chunk: damage(chunk.path)):
        assert "check the disk" in vsbin("in.mkv out.mkv", status=1)[-1]


@pytest.mark.parametrize(("harmed", "done"), [(None, 2), ("1.png", 1), (".vsbin-*/chunks-*/000001.png/2.png", 1)])
def test_pictures_resume_even_from_a_kill_as_they_take_their_names(vsbin, monkeypatch, harmed, done):
    write_source(15)
    replace = Path.replace

    def until_the_third(self, target):
        if Path(target).absolute() == Path("out/3.png").absolute():
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", until_the_third)
        vsbin("in.mkv out/%d.png", status=130)
    if harmed:
        damage(*Path("out").glob(harmed))
    assert vsbin("in.mkv out/%d.png")[-1] == RESUMING(done, 2)
    assert sorted(path.name for path in Path("out").iterdir()) == [f"{n}.png" for n in range(1, 7)]
    assert np.abs(decoded("out/%d.png")[::2] - decoded("in.mkv")).mean((1, 2, 3)).max() < 3


def test_the_closing_line_counts_the_frames_of_earlier_runs_and_of_workers(vsbin, begun):
    distributed = pytest.importorskip("distributed")
    Path("in.vpy").write_text(
        "import vapoursynth as vs\n"
        "frame = vs.core.std.BlankClip(width=96, height=64, format=vs.YUV420P8, length=1, fpsnum=1, fpsden=5)\n"
        "angles = (170, 0, 170, 90, 0, 0, 0, 0)\n"
        "vs.core.std.Splice([frame.std.SetFrameProps(BinUseShutter=angle) for angle in angles]).set_output()"
    )
    line = "in.vpy out.mkv --factor 1 --model fast"
    begun(line)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **local) as cluster:
        assert RESUMING(1, 4) in vsbin(f"{line} --cluster {cluster.scheduler_address}")
    assert vsbin.closing_line.startswith("vsbin: 38% of the frames were deblurred, usually from a shutter angle of 170")
    assert "--shutter" in vsbin.closing_line


@pytest.mark.parametrize(
    ("angles", "arguments", "line"),
    [
        ([{180: 999}, {0: 1}], {}, "99% of the frames were deblurred, usually from a shutter angle of 180 degrees"),
        ([{0: 9}], {"shutter": 0}, "no frame was deblurred"),
        ([{0: 9}], {}, f"no frame was deblurred; {report.ADVICE}"),
        ([{180: 9}], {"shutter": 180, "deblur": 0}, "no frame was deblurred, since --deblur is 0"),
        ([{0: 9}], {"model": "flow"}, "no frame was deblurred, since the flow model only makes new frames"),
    ],
)
def test_the_closing_line_suggests_a_shutter_only_where_one_could_help(angles, arguments, line):
    assert report.closing_line(angles, arguments) == line
