"""Runs the work in a process of its own, so that each side can answer for the other's sudden death."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.failures import explained

if TYPE_CHECKING:
    from multiprocessing.connection import _ConnectionBase

    Line = _ConnectionBase[str | Refusal, None]


def supervised(work: Callable[[], str]) -> str:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=_work, args=(work, theirs))
    worker.start()
    theirs.close()
    try:
        # Windows hears Ctrl-C only between waits.
        while not ours.poll(0.5):
            pass
        outcome = ours.recv()
    except (EOFError, OSError):
        outcome = None
    finally:
        ours.close()
        worker.join()
    if outcome is None:
        raise Refusal(_cause_of_death(worker.exitcode or 0))
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the work ended with status {status}, for the reason above"
    return f"the work was stopped ({signal.strsignal(-status)}), most likely because the machine ran out of memory"


def _work(work: Callable[[], str], line: "Line") -> None:
    # Ctrl-C reaches both processes, and the supervisor answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        threading.Thread(target=_end_with_supervisor, args=(line,), daemon=True).start()
        outcome: str | Refusal = work()
    except Exception as error:
        if not (failure := explained(error)):
            raise
        outcome = Refusal(failure)
    line.send(outcome)
    _end()


def _end_with_supervisor(line: "Line") -> None:
    """The line closes however the supervisor ends, kill -9 included."""
    with suppress(EOFError, OSError):
        line.recv()
    _end()


def _end() -> None:
    """At once: a normal exit would wait for the frames in flight."""
    ffmpeg.kill_all()
    os._exit(0)
