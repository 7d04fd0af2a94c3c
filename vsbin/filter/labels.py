"""The properties of an output frame. It starts with all those of the source frame at or before it."""

import math
from fractions import Fraction

import vapoursynth as vs

from vsbin.filter.options import OVERRIDES
from vsbin.filter.props import set_duration
from vsbin.filter.shots import Scan
from vsbin.filter.timing import GREATEST_RATIO, Timing

SOURCE_TIME = "BinSourceTime"
CUT_MARKS = ("_SceneChangePrev", "_SceneChangeNext")


class Label:
    """What the notes say of one output frame, once the scan has read from `first` to `last`."""

    def __init__(self, timing: Timing, n: int, source: vs.VideoNode) -> None:
        self._timing, self._source_rate, self._end = timing, source.fps, source.num_frames - 1
        self.moment = timing.moment(n)
        self.index = math.floor(self.moment)
        self._neighbours = [None if moment is None else math.floor(moment) for moment in timing.neighbours(n)]
        # With an even rate, it is shown until this moment.
        self._until = self.moment + 1 / timing.ratio if timing.ratio else self.moment
        near = [index for index in self._neighbours if index is not None and not self._is_jump(index)]
        self.first, self.last = min([self.index, *near]), max([self.index, math.ceil(self._until), *near])

    def shown_moment(self, scan: Scan) -> Fraction:
        """A frame that is on screen during a pause shows the frame that paused, and nothing invented."""
        spanned = range(self.index + 1, min(math.ceil(self._until), self._end + 1))
        return next((Fraction(number) for number in spanned if scan.is_pause(number)), self.moment)

    def write(self, frame: vs.VideoFrame, scan: Scan) -> None:
        props = frame.props
        props[SOURCE_TIME] = float(self.moment)
        # They were about the source's blur, and a second instance must not obey them again.
        for name in OVERRIDES:
            props.pop(name, None)
        if (time := self._absolute_time(scan)) is not None:
            props["_AbsoluteTime"] = time
        set_duration(frame, self._duration(scan))
        for name, neighbour in zip(CUT_MARKS, self._neighbours, strict=True):
            # At the clip's ends, a mark from upstream stays.
            if neighbour is not None and ((is_cut := self._is_cut_toward(neighbour, scan)) or name in props):
                props[name] = int(is_cut)

    def _is_jump(self, index: int) -> bool:
        return abs(index - self.index) > GREATEST_RATIO

    def _is_cut_toward(self, index: int, scan: Scan) -> bool:
        first, last = sorted((self.index, index))
        return self._is_jump(index) or any(map(scan.is_cut_before, range(first + 1, last + 1)))

    def _absolute_time(self, scan: Scan) -> float | None:
        note, following = scan.notes[self.index], scan.notes.get(self.index + 1)
        if note.time is None:
            return None
        # The next frame's time may belong to another part of the source, so it comes last.
        gap = max(following.time - note.time, 0) if following and following.time is not None else 0
        duration = note.duration or (1 / self._source_rate if self._source_rate else gap)
        return note.time + float((self.moment - self.index) * duration)

    def _duration(self, scan: Scan) -> Fraction | None:
        nominal = 1 / self._timing.rate if self._timing.rate else None
        if not self._timing.follows_durations:
            return nominal or scan.notes[self.index].duration
        total = Fraction(0)
        for number in range(self.index, math.ceil(self._until)):
            if not (duration := scan.notes[min(number, self._end)].duration):
                return nominal
            total += duration * (min(Fraction(number + 1), self._until) - max(Fraction(number), self.moment))
        return total
