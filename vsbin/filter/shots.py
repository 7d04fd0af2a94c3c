"""Which source frames an output frame may read."""

from vsbin.filter.cuts import CutFinder, Frames
from vsbin.filter.memory import remembered
from vsbin.filter.repeats import LONGEST_REPEAT, distinct_pictures, is_repeat


class ShotFinder:
    def __init__(self, window: range, threshold: float, drops_repeats: bool) -> None:
        """`window` counts pictures, and with `drops_repeats` each may last for several frames."""
        self._reach = window
        if drops_repeats:
            # The first picture starts before the frame, and the last run must be seen to its end.
            self._reach = range((window[0] - 2) * LONGEST_REPEAT, (window[-1] + 1) * LONGEST_REPEAT + 1)
        # Judging a cut takes one more frame on each side.
        self.offsets = range(self._reach.start - 1, self._reach.stop + 1)
        self._cuts, self._drops_repeats = CutFinder(threshold), drops_repeats
        self._repeats: dict[int, bool] = {}

    def around(self, index: int, frames: Frames) -> tuple[range, list[int]]:
        """The shot around a frame, and those of its frames that are pictures of their own."""
        shot = self._cuts.shot_around(index, self._reach, frames)
        if not self._drops_repeats:
            return shot, list(shot)

        def repeats_previous(number: int) -> bool:
            return remembered(self._repeats, number, lambda: is_repeat(frames[number - 1], frames[number]))

        return shot, distinct_pictures(shot, repeats_previous)
