"""A model, as data: its steps, and which earlier results each one reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

# The step that the filter supplies: a source frame's `luma`, `chroma` and `matrix`.
FRAME = "frame"
# Numbers that come with a request: `time` and `shutter`, both in frames.
SETTING = "setting"

PICTURE = ("luma", "chroma")


class Tap(NamedTuple):
    """One output of a step, for the source frame `offset` away."""

    step: str
    output: str
    offset: int = 0


class Step(NamedTuple):
    inputs: tuple[Tap, ...]
    outputs: tuple[str, ...]


def taps(step: str, outputs: str, *offsets: int) -> tuple[Tap, ...]:
    """Each of the space-separated outputs, at each offset in turn."""
    return tuple(Tap(step, output, offset) for offset in offsets or (0,) for output in outputs.split())


@dataclass(frozen=True, kw_only=True)
class Plan:
    """No step reads its own past, so every result depends on a short window of frames and nothing else."""

    steps: Mapping[str, Step]
    # The steps whose `luma` and `chroma` are the output at a source frame's time, and after it.
    at_source: str
    between: str
    size_multiple: int

    def frames_read(self, step: str) -> set[int]:
        """The offsets of the source frames that a step depends on."""
        if step not in self.steps:
            return {0} if step == FRAME else set()
        offsets: dict[str, set[int]] = {}
        for tap in self.steps[step].inputs:
            offsets.setdefault(tap.step, set()).add(tap.offset)
        return {far + near for earlier, nears in offsets.items() for far in self.frames_read(earlier) for near in nears}

    def settings_read(self, step: str) -> set[str]:
        inputs = self.steps[step].inputs if step in self.steps else ()
        direct = {tap.output for tap in inputs if tap.step == SETTING}
        return direct.union(*(self.settings_read(earlier) for earlier in {tap.step for tap in inputs}))

    @property
    def window(self) -> range:
        """The offsets of all frames that an output frame needs. Both neighbours are in it, to find cuts."""
        offsets = self.frames_read(self.at_source) | self.frames_read(self.between) | {-1, 1}
        return range(min(offsets), max(offsets) + 1)
