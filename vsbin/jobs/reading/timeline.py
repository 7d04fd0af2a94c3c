"""When each picture is shown, made sound from whatever timestamps a file has."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vsbin.filter.timing import NTSC

Seconds = NDArray[np.float64]

FIELD = 1001 / 60000
# Matroska keeps whole milliseconds.
ROUNDING = 0.0011
# A rate counts as even if no frame strays further from it than this, or than a quarter of a frame.
MOST_JITTER = 0.010
# A last frame that lasts this many usual ones is meant to. Pulldown gives up to 1.5.
HELD = 1.6
# ffmpeg closes longer gaps in a stream's sound, so the picture must close them too.
LONGEST_GAP = 10


@dataclass(frozen=True)
class Timeline:
    edges: Seconds  # when each frame begins, then when the last ends, on the file's own clock
    rate: Fraction  # the usual one, where it is uneven
    is_even: bool

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def length(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    @property
    def durations(self) -> Seconds | None:
        """If they differ."""
        return None if self.is_even else np.diff(self.edges)

    def at(self, positions: NDArray[np.float64]) -> Seconds:
        """The times of places between frames."""
        return np.interp(positions, np.arange(len(self.edges)), self.edges)

    def resampled(self, ratio: Fraction, length: int) -> "Timeline":
        """The same span with `ratio` frames for each one."""
        if self.is_even:
            return even(self.edges[0], self.rate * ratio, length)
        return Timeline(self.at(np.arange(length + 1) / float(ratio)), self.rate * ratio, False)

    def positions(self, times: Seconds, tolerance: float) -> NDArray[np.float64]:
        """The places at these times. One within `tolerance` seconds of a frame, or of halfway, moves there."""
        exact = np.interp(times, self.edges, np.arange(len(self.edges)))
        near = (2 * exact).round() / 2
        return np.where(abs(self.at(near) - times) <= tolerance, near, exact).clip(max=len(self) - 0.5)


def even(start: float, rate: Fraction, length: int) -> Timeline:
    return Timeline(start + np.arange(length + 1) / float(rate), rate, True)


def from_timestamps(
    stamps: Seconds,
    stated_rates: Sequence[Fraction],
    last_duration: float = 0,
    *,
    may_jump: bool = False,
    loops: bool = False,
) -> Timeline:
    """NaN stands for a frame with no timestamp. Broadcasts and discs may restart their clock, hence `may_jump`.

    Where the video `loops`, its last frame's duration counts as much as any other's.
    """
    known = np.flatnonzero(~np.isnan(stamps))
    paces = np.diff(stamps[known]) / np.diff(known)
    if not (paces > 0).any():
        return even(stamps[known[0]] - known[0] / stated_rates[0] if len(known) else 0, stated_rates[0], len(stamps))

    shown = _completed(stamps, known, _usual(paces), may_jump)
    times = _without_pulldown(shown)
    if np.count_nonzero(times != shown) > len(times) / 5:
        stated_rates = [24 * NTSC]
    usual = _usual(np.diff(times))
    is_last_unusual = last_duration > HELD * usual or (loops and abs(last_duration - usual) > MOST_JITTER + ROUNDING)
    if not is_last_unusual and (rate := _even_rate(times, stated_rates)):
        return even(times[0], rate, len(times))
    edges = np.append(times, times[-1] + (last_duration if last_duration > (0 if loops else usual / 8) else usual))
    rates = [*stated_rates, *_standard_rates(1 / usual)]
    rate = next((rate for rate in rates if abs(rate * usual - 1) < 0.0005), None)
    return Timeline(edges, rate or Fraction(1 / usual).limit_denominator(1001), False)


def _usual(steps: Seconds) -> float:
    """The mean of the steps near the median, which alone would keep the timestamps' rounding."""
    steps = np.sort(steps[steps > 0])
    median = steps[(len(steps) - 1) // 2]
    return float(steps[np.abs(steps - median) <= median / 8].mean())


def _completed(stamps: Seconds, known: NDArray[np.intp], usual: float, may_jump: bool) -> Seconds:
    steps = np.diff(stamps[known])
    if may_jump:
        expected = np.diff(known) * usual
        steps = np.where((steps < -0.5) | (steps - expected > LONGEST_GAP), expected, steps)
    times = np.sort(stamps[known[0]] + np.cumsum([0, *steps]))
    frames = np.arange(len(stamps))
    return np.interp(frames, known, times) + (frames - frames.clip(known[0], known[-1])) * usual


def _without_pulldown(times: Seconds) -> Seconds:
    """Film frames shown for three fields and two by turns were shot evenly."""
    fields = np.diff(times) / FIELD
    late = 1 + np.flatnonzero(np.maximum(abs(fields[:-1] - 3), abs(fields[1:] - 2)) < ROUNDING / FIELD)
    evened = times.copy()
    evened[late] = (times[late - 1] + times[late + 1]) / 2
    return evened


def _even_rate(times: Seconds, stated_rates: Sequence[Fraction]) -> Fraction | None:
    def drift(rate: Fraction) -> float:
        return float(np.abs(times - times[0] - np.arange(len(times)) / float(rate)).max())

    mean = (len(times) - 1) / (times[-1] - times[0])
    exact = [rate for rate in stated_rates if drift(rate) <= ROUNDING]
    standard = _standard_rates(mean)
    if any((rate / NTSC).denominator == 1 for rate in stated_rates):
        standard.reverse()
    likely = [
        *filter(_is_standard, stated_rates),
        *standard,
        *stated_rates,
        Fraction(mean).limit_denominator(1001) or stated_rates[0],
    ]
    return next((rate for rate in exact + likely if drift(rate) <= min(MOST_JITTER, 0.25 / rate)), None)


def _is_standard(rate: Fraction) -> bool:
    return rate in _standard_rates(float(rate))


def _standard_rates(measured: float) -> list[Fraction]:
    whole = Fraction(max(round(measured), 1))
    return [whole, whole * NTSC] if whole % 6 == 0 else [whole]
