"""vsbin run survives kills, full disks and lost workers. Low frame rates give many chunks of few frames."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from clips import tool
from media import LOSSLESS, card, cases, checksums, contents, decoded, ffmpeg, times, tone, vsbin

from vsbin.jobs import convert

__all__ = ["vsbin"]

PATIENCE = 600
COMMAND = [tool("vsbin"), "run", "--model", "flow", "--encoder", "-c:v ffv1"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks these signals and limits")

# Whoever asks for a frame past the number in `gate` leaves its process ID in `waiting`, and waits.
GATED = """
import os, pathlib, time
import vapoursynth as vs

folder = pathlib.Path(__file__).parent
clip = vs.core.bs.VideoSource(folder / "in.mkv", cachemode=0)

def held(n, f):
    while (folder / "gate").exists() and n > int((folder / "gate").read_text() or 0) and busy():
        (folder / "waiting" / str(os.getpid())).touch()
        time.sleep(0.02)
    return f

def busy():
    return any(folder.glob(".vsbin-*/chunks-*/.partial-*"))

clip.std.ModifyFrame(clip, held).set_output()
"""


def until(holds):
    deadline = time.monotonic() + PATIENCE
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def chunks():
    return {path.name: path.stat().st_mtime_ns for path in Path().glob(".vsbin-*/chunks-*/[0-9]*")}


def waiting():
    return {int(path.name) for path in Path("waiting").iterdir()}


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


@pytest.fixture
def gated(vsbin):
    """Ninety seconds, in nine chunks."""
    ffmpeg(f"{card(1)} -t 90 in.mkv")
    Path("in.vpy").write_text(GATED)
    Path("waiting").mkdir()


@contextmanager
def held_at(frame, *options, chunks_done=0):
    """A real vsbin run, with its encoder running, that can get no further."""
    Path("gate").write_text(str(frame))
    with subprocess.Popen([*COMMAND, "in.vpy", "out.mkv", *options], stderr=subprocess.PIPE, text=True) as command:
        try:
            until(lambda: command.poll() is not None or waiting())
            assert command.poll() is None, command.stderr.read()
            until(lambda: len(chunks()) >= chunks_done)
            yield command
        finally:
            command.kill()
    for path in Path("waiting").iterdir():
        path.unlink()


def killed(command, stop):
    family = psutil.Process(command.pid).children(recursive=True)
    assert any("ffmpeg" in member.name() for member in family)
    command.send_signal(stop)
    said = command.communicate(timeout=PATIENCE)[1]
    until(lambda: are_gone(family))
    return said


@posix_only
@pytest.mark.usefixtures("gated")
def test_a_run_killed_twice_resumes_to_the_frames_of_a_plain_run(vsbin):
    with held_at(45, chunks_done=2) as command:
        assert "another vsbin run" in vsbin("in.vpy out.mkv", status=1)[0]
        killed(command, signal.SIGKILL)
    first = chunks()
    with held_at(75, chunks_done=5) as command:
        assert "the same command resumes" in killed(command, signal.SIGHUP)
    assert first.items() < chunks().items()
    assert not Path("out.mkv").exists()

    Path("gate").unlink()
    done = len(chunks())
    assert vsbin(f"in.vpy out.mkv {LOSSLESS}", backend=None) == [f"vsbin: resuming, with {done} of 9 chunks done"]
    vsbin(f"in.mkv plain.mkv {LOSSLESS}", backend=None)
    assert checksums("out.mkv") == checksums("plain.mkv")
    assert np.array_equal(times("out.mkv"), np.arange(180) / 2)
    assert not list(Path().glob(".*"))


@posix_only
@pytest.mark.usefixtures("gated")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_old_output(stop):
    Path("out.mkv").write_text("the last encode")
    with held_at(5, "--overwrite") as command:
        assert killed(command, stop).endswith("vsbin: interrupted\n")
    assert (command.returncode, Path("out.mkv").read_text()) == (130, "the last encode")
    assert not list(Path().glob(".*"))


@posix_only
@pytest.mark.usefixtures("gated")
def test_work_that_the_system_kills_for_its_memory_is_named_in_one_line():
    with held_at(5) as command:
        family = psutil.Process(command.pid).children(recursive=True)
        os.kill(waiting().pop(), signal.SIGKILL)
        said = command.communicate(timeout=PATIENCE)[1]
    assert command.returncode == 1
    assert "ran out of memory" in said.splitlines()[-1]
    assert "Traceback" not in said
    until(lambda: are_gone(family))


def test_an_allocation_that_fails_is_named_in_one_line(vsbin):
    Path("in.vpy").write_text(
        "import numpy, vapoursynth as vs\n"
        "clip = vs.core.std.BlankClip(width=96, height=64, length=9)\n"
        "clip.std.ModifyFrame(clip, lambda n, f: f if n < 8 else numpy.ones(2**58, 'u1')).set_output()\n"
    )
    (said,) = vsbin("in.vpy out.mkv", status=1)
    assert said.startswith("vsbin: out of memory")


@cases("output", ("out.mp4",), ("out.mkv",))
def test_chunks_with_reordered_frames_join_at_their_exact_times(vsbin, output):
    uneven = "settb=1/1000,setpts='N*301+gt(N,18)*(N-18)*1100'"
    ffmpeg(f'{card()} -vf "{uneven}" -frames:v 32 -fps_mode passthrough -enc_time_base 1/1000 in.mkv')
    vsbin(f"in.mkv {output}")
    expected = np.interp(np.arange(63) / 2, np.arange(32), times("in.mkv"))
    assert np.allclose(times(output)[:63], expected, rtol=0, atol=0.0006)
    assert np.abs(decoded(output)[::2] - decoded("in.mkv")).mean((1, 2, 3)).max() < 3


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@cases("draft", ("whole.mp4",), ("whole.mp4",), ("000000.mp4",))
def test_a_full_disk_is_an_error_that_keeps_the_old_file(vsbin, draft, monkeypatch):
    ffmpeg(f"{card(5)} {tone()} -t 0.4 in.mp4")
    Path("out.mp4").write_text("the last encode")
    start = subprocess.Popen.__init__

    def on_a_full_disk(self, command, **options):
        if command[0] == "ffmpeg" and command[-1].endswith(draft):
            Path(command[-1]).symlink_to("/dev/full")
        start(self, command, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", on_a_full_disk)
    said = vsbin("in.mp4 out.mp4 --overwrite", status=1)
    assert said == ["vsbin: the output could not be written: No space left on device"]
    assert Path("out.mp4").read_text() == "the last encode"
    assert len(chunks()) == (draft == "whole.mp4")


def fullest_workspace(vsbin, monkeypatch):
    """Its size as the join ends, when it holds the output too, and the output's size."""
    peaks = []

    def at_the_fullest(draft):
        peaks.append(sum(path.stat().st_size for path in Path().glob(".vsbin-*/**/*") if path.is_file()))

    monkeypatch.setattr(convert, "flush", at_the_fullest)
    vsbin("in.mp4 out.mkv")
    return peaks[0], Path("out.mkv").stat().st_size


def test_scratch_space_stays_within_twice_the_output(vsbin, monkeypatch):
    ffmpeg(f"{card(1)} {tone()} -t 20 in.mp4")
    peak, output = fullest_workspace(vsbin, monkeypatch)
    assert 1 < peak / output <= 2


def test_with_no_sound_the_chunks_take_the_outputs_size_and_a_header_each(vsbin, monkeypatch):
    ffmpeg(f"{card(1)} -t 40 in.mp4")
    peak, output = fullest_workspace(vsbin, monkeypatch)
    assert 0 < peak - output < output + 4 * 1000


def test_a_result_that_is_short_of_frames_never_takes_its_name(vsbin):
    ffmpeg(f"{card()} -frames:v 3 in.mp4")
    before = contents()
    (said,) = vsbin("in.mp4 out.mkv --encoder '-frames:v 4'", status=1)
    assert "4 of 6 frames read back" in said
    assert contents() == before


@pytest.mark.usefixtures("gated")
def test_a_cluster_that_loses_a_worker_gives_the_frames_of_a_plain_run(vsbin):
    distributed = pytest.importorskip("distributed")
    vsbin(f"in.mkv plain.mkv --end 50 {LOSSLESS}", backend=None)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **local) as cluster:
        joining = [tool("dask"), "worker", cluster.scheduler_address, "--host", "127.0.0.1", "--nthreads", "1"]
        quiet = ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen([*joining, *quiet], stderr=subprocess.DEVNULL) for _ in range(2)]
        Path("gate").write_text("22")

        def kill_one_in_mid_chunk():
            try:
                until(lambda: waiting() >= {worker.pid for worker in workers} or ended.is_set())
                workers[0].kill()
                return not ended.is_set()
            finally:
                Path("gate").unlink()

        ended = threading.Event()
        killing = ThreadPoolExecutor().submit(kill_one_in_mid_chunk)
        try:
            vsbin(f"in.vpy out.mkv --end 50 {LOSSLESS} --cluster {cluster.scheduler_address}", backend=None)
        finally:
            ended.set()
            for worker in workers:
                worker.kill()
                worker.wait()
    assert killing.result()
    assert checksums("out.mkv") == checksums("plain.mkv")
    assert not list(Path().glob(".*"))
