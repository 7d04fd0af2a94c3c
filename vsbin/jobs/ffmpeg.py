"""Runs ffmpeg and ffprobe, and turns their failures into one line."""

import json
import re
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from vsbin.errors import Refusal

Facts = dict[str, Any]

FFMPEG = ("ffmpeg", "-v", "error", "-nostdin", "-y")
FFPROBE = ("ffprobe", "-v", "error")
# ffmpeg 5 exits with 0 after some of these.
WRITE_FAILED = re.compile(
    r"Error (writing|closing)|av_interleaved_write_frame|No space left|quota exceeded|File too large"
)
ENCODER_CHATTER = re.compile(r"\[(info|warn|warning)\]|^encoded \d+ frames|^$")

_running: set[subprocess.Popen[bytes]] = set()


class Failed(Refusal):
    """ffmpeg's own reason, which the caller puts in context."""


class WriteFailed(Refusal):
    """The disk is at fault, so trying other options is no use."""


@contextmanager
def running(
    command: Sequence[str],
    *,
    stdin: int = subprocess.DEVNULL,
    stdout: int = subprocess.DEVNULL,
    folder: Path | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Waits for the program at the end of the block, or kills it if the block fails."""
    process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=folder)
    assert process.stderr
    log: deque[bytes] = deque(maxlen=200)
    listener = threading.Thread(target=log.extend, args=(process.stderr,), daemon=True)
    _running.add(process)
    try:
        listener.start()
        yield process
    except BaseException:
        process.kill()
        raise
    finally:
        for pipe in filter(None, (process.stdin, process.stdout)):
            # If it has gone, its status says why.
            with suppress(OSError):
                pipe.close()
        process.wait()
        _running.discard(process)
    listener.join()
    process.stderr.close()
    _check(command[0], process.returncode, [line.decode(errors="replace").strip() for line in log])


def _check(program: str, status: int, log: list[str]) -> None:
    lines = [re.sub(r"^(\[.*? @ \w+\] )+", "", line) for line in log if not ENCODER_CHATTER.search(line)]
    if failure := next(filter(WRITE_FAILED.search, lines), None):
        raise WriteFailed(f"the output could not be written: {failure.rpartition(': ')[2]}")
    if status < 0:
        raise Refusal(f"{program} was stopped: {signal.strsignal(-status)}")
    if status:
        raise Failed(lines[0] if lines else f"{program} ended with status {status}")


def run(*arguments: str, folder: Path | None = None) -> bytes:
    return _output([*FFMPEG, *arguments], folder)


def probe(*arguments: str, stdin: int = subprocess.DEVNULL) -> Facts:
    return json.loads(_output([*FFPROBE, "-of", "json", *arguments], stdin=stdin).decode(errors="replace"))


def listed(section: str, entries: str, *arguments: str, feeder: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """Each packet or frame in turn, as far as the file can be read. `feeder` has ffmpeg supply the input."""
    command = [*FFPROBE, "-of", "compact", "-show_entries", f"{section}={entries}", *arguments]
    with suppress(Failed, WriteFailed), ExitStack() as stack:
        stdin = subprocess.DEVNULL
        if feeder and (supply := stack.enter_context(running([*FFMPEG, *feeder], stdout=subprocess.PIPE)).stdout):
            stdin = supply.fileno()
        for line in stack.enter_context(running(command, stdin=stdin, stdout=subprocess.PIPE)).stdout or ():
            kind, *fields = line.decode(errors="replace").strip().split("|")
            if kind == section:
                yield {key: value for key, _, value in (field.partition("=") for field in fields) if value != "N/A"}


@cache
def build() -> str:
    """Its version, configuration and libraries."""
    return _output(["ffmpeg", "-version"]).decode(errors="replace")


def release() -> str:
    """Such as 5.1."""
    return ".".join(build().split()[2].split(".")[:2])


def _output(command: Sequence[str], folder: Path | None = None, stdin: int = subprocess.DEVNULL) -> bytes:
    with running(command, stdin=stdin, stdout=subprocess.PIPE, folder=folder) as process:
        assert process.stdout
        return process.stdout.read()


def kill_all() -> None:
    for process in list(_running):
        process.kill()
        process.wait()
