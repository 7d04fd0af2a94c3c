"""Which source frames an output frame may read. Each verdict depends on a few frames alone, so no seek changes it."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction

from vsbin.filter.coroutines import Coroutine
from vsbin.filter.notes import ALIKE, Note, Notes
from vsbin.filter.options import Options
from vsbin.filter.playhead import Visit
from vsbin.filter.repeats import LONGEST_REPEAT, distinct_pictures
from vsbin.filter.timing import is_pause
from vsbin.likeness import CONTEXT, cut_score


class Scan:
    """The notes that one output frame has read, and what they say."""

    def __init__(self, notes: Notes, options: Options, visit: Visit) -> None:
        self._source, self._options, self._visit = notes, options, visit
        self.notes: dict[int, Note] = {}

    def read(self, first: int, last: int) -> Coroutine[None]:
        """Enough to judge what lies between these frames, as far as the clip goes."""
        numbers = range(max(first + 1 - CONTEXT, 0), min(last + 1 + CONTEXT, self._source.length))
        self._visit.scanned(numbers)
        yield from self._source.read(numbers, self.notes)

    def shot_around(self, index: int, window: range) -> Coroutine[list[int]]:
        """The frames within the window that nothing parts from frame `index`. Repeats are left out and not counted."""
        first, last = yield from self._frames_for(index, window)
        start, end = self.shot_within(index, first, last)
        if not self._options.dedup:
            return list(range(start, end + 1))
        pictures = [start, *(n for n in self._pictures() if start < n <= end)]
        place = bisect_right(pictures, index) - 1
        return pictures[max(place + window[0], 0) : place + window.stop]

    def shot_within(self, index: int, first: int, last: int) -> tuple[int, int]:
        """The first and the last frame of a frame's shot, but no further than these, which have been read."""
        first, last = max(first, 0), min(last, self._source.length - 1)
        start = next((n for n in range(index, first, -1) if self._is_break_before(n)), first)
        return start, next((n for n in range(index, last) if self._is_break_before(n + 1)), last)

    def is_cut_before(self, number: int) -> bool:
        note = self.notes[number]
        if note.is_cut is None:
            around = map(self.notes.get, range(number - CONTEXT, number + CONTEXT + 1))
            score = cut_score([other.unlikeness if other else ALIKE for other in around])
            note.is_cut = note.is_parted or score > self._options.scene_threshold
        return note.is_cut

    def is_pause(self, number: int) -> bool:
        note, following = self.notes[number], self.notes.get(number + 1)
        return is_pause(note.duration, (note.previous_duration, following.duration if following else None))

    def _is_break_before(self, number: int) -> bool:
        note = self.notes[number]
        if note.is_break is None:
            note.is_break = self.is_cut_before(number) or self.is_pause(number - 1)
        return note.is_break

    def _frames_for(self, index: int, window: range) -> Coroutine[tuple[int, int]]:
        """Reads on until the window is full of pictures, or the clip ends. Gives the first and the last."""
        end = self._source.length - 1
        behind, ahead = -window[0], window[-1]
        while True:
            first, last = max(index - behind, 0), min(index + ahead, end)
            self._visit.claim(first, last + CONTEXT)
            yield from self.read(first, last)
            if not self._options.dedup:
                return first, last
            pictures = [n for n in self._pictures() if first <= n <= last]
            before = bisect_right(pictures, index)
            lack_behind = max(1 - window[0] - before, 0) if first > 0 else 0
            lack_ahead = max(window[-1] - (len(pictures) - before), 0) if last < end else 0
            if not (lack_behind or lack_ahead):
                return first, last
            # Each step back makes a decoder seek, so it is long enough for pictures as sparse as those seen.
            behind += lack_behind and math.ceil(lack_behind * behind / max(before, 1)) + LONGEST_REPEAT
            ahead += lack_ahead

    def _pictures(self) -> list[int]:
        frames = range(min(self.notes), max(self.notes) + 1)
        return distinct_pictures(frames, lambda number: self.notes[number].repeat_props is not None)


def position_among(pictures: Sequence[int], moment: Fraction) -> tuple[int, Fraction]:
    """The place of the picture at or before a moment, and how far the moment stands toward the next."""
    place = bisect_right(pictures, math.floor(moment)) - 1
    if place == len(pictures) - 1:
        return place, Fraction(0)
    return place, (moment - pictures[place]) / (pictures[place + 1] - pictures[place])
