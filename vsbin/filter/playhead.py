"""The output frames that are being made, so that caches can keep what they will read, in whatever order they end."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

# Output frames this few source frames apart are parts of one run of play.
NEARBY = 128
# Full frames are held this far behind the output frame, for a repeat's picture or a request that comes late.
TRAIL = 4


class Visit:
    """One output frame, while it is being made."""

    def __init__(self, index: int, backward: bool) -> None:
        self.index, self.backward = index, backward
        # The frames that it wants held, and those that it has notes of.
        self.claimed = self.seen = range(index, index + 1)
        # Of the nearby visits that were open at the same time, the one furthest on.
        self.leader = index
        # Where an output frame that was skipped, and may yet be asked for, could stand.
        self.skipped = index

    def move_to(self, index: int) -> None:
        """A long exposure is played through, piece by piece."""
        self.meet(self.index)
        self.index = self.skipped = index
        self.claimed = range(index, index + 1)
        self.meet(index)

    def claim(self, first: int, last: int) -> None:
        first, last = (
            (first, min(last, self.index + TRAIL)) if self.backward else (max(first, self.index - TRAIL), last)
        )
        self.claimed = _joined(self.claimed, range(first, last + 1))

    def scanned(self, frames: range) -> None:
        self.seen = _joined(self.seen, frames)

    def meet(self, index: int) -> None:
        self.leader = min(self.leader, index) if self.backward else max(self.leader, index)

    def still_to_play(self) -> range:
        """The frames seen that later output frames will show."""
        lead = self.leader - self.index
        if self.backward:
            # The first note is of the frame before it too.
            return range(self.seen.start - 1 + lead, min(self.seen.stop, self.index + TRAIL))
        return range(self.index - TRAIL, self.seen.stop + lead)


class Playhead:
    """For any thread. A race can only cost time."""

    def __init__(self, threads: int) -> None:
        self._open: set[Visit] = set()
        self._last = 0, Fraction(0)
        # Enough of the latest moments to show the direction of play, although they come out of order.
        self._recent = deque[Fraction](maxlen=2 * threads + 4)

    @property
    def visits(self) -> list[Visit]:
        return list(self._open)

    @contextmanager
    def visit(self, n: int, moment: Fraction) -> Iterator[Visit]:
        (last_n, last), self._last = self._last, (n, moment)
        step = moment - last
        if abs(step) > NEARBY:
            self._recent.clear()
        self._recent.append(moment)
        recent = self._recent.copy()
        visit = Visit(math.floor(moment), backward=len(recent) > 2 and recent[0] > max(recent[-1], recent[-2]))
        if abs(step) <= TRAIL:
            # It may have been overtaken by one that has already ended.
            visit.meet(math.floor(last))
            visit.skipped = math.floor(last) if abs(n - last_n) > 1 else visit.index
        for other in self._nearby(visit):
            other.meet(visit.index)
            visit.meet(other.index)
        self._open.add(visit)
        try:
            yield visit
        finally:
            self._open.discard(visit)

    def others(self, visit: Visit) -> list[int]:
        """How many frames after this visit the others stand, whose results must be kept."""
        return [index - visit.index for index in (visit.leader, visit.skipped, *(each.index for each in self.visits))]

    def _nearby(self, visit: Visit) -> list[Visit]:
        return [other for other in self.visits if abs(other.index - visit.index) <= NEARBY]


def _joined(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))
