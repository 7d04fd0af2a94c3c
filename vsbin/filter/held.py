"""Keeps full source frames from when they are noted until they are shown, so that none is decoded twice."""

import threading
from collections.abc import Iterable

import vapoursynth as vs

from vsbin.filter.options import REACH
from vsbin.filter.playhead import Playhead, Visit

# A seek notes many frames that it reads only once. This many bytes of them are held, and the rest are asked for again.
SPARE_BYTES = 160 << 20


class HeldFrames:
    """For any thread. It only saves time: a frame that is not here is asked for."""

    def __init__(self, playhead: Playhead, frame_bytes: int, threads: int) -> None:
        self._playhead, self._most_spare = playhead, SPARE_BYTES // frame_bytes
        # At a low rate, each output frame that is being made claims frames of its own.
        self._most = REACH + 2 * threads + min(self._most_spare, REACH)
        self._frames: dict[int, vs.VideoFrame] = {}
        self._playing, self._ahead = 0, range(0)
        self._lock = threading.Lock()

    def get(self, number: int) -> vs.VideoFrame | None:
        return self._frames.get(number)

    def add(self, number: int, frame: vs.VideoFrame) -> None:
        with self._lock:
            self._frames[number] = frame
            if not self._is_wanted(number, claims := self._claims()):
                spare = [held for held in self._frames if not self._is_wanted(held, claims)]
                self._drop(spare[: max(len(spare) - self._most_spare, 0)])
            if len(self._frames) > self._most:
                self._drop([max(self._frames, key=lambda held: abs(held - self._playing))])

    def drop(self, numbers: Iterable[int]) -> None:
        with self._lock:
            self._drop(numbers)

    def keep_only(self, visit: Visit) -> None:
        """What is still to play after this visit, and what those that are open have claimed."""
        with self._lock:
            self._playing, self._ahead, claims = visit.index, visit.still_to_play(), self._claims()
            self._drop([held for held in self._frames if not self._is_wanted(held, claims)])

    def _claims(self) -> set[range]:
        return {visit.claimed for visit in self._playhead.visits}

    def _is_wanted(self, number: int, claims: set[range]) -> bool:
        return number in self._ahead or any(number in claim for claim in claims)

    def _drop(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._frames.pop(number, None)
