"""A model, as data: its steps, and which earlier results each one reads."""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from vsbin.stream.source import ALPHA, COLOUR, Channel, Coding

# What a model starts from: a source frame's `luma`, `chroma` and `matrix`, and its picture at the working size.
FRAME, SMALL = "frame", "small"
# Numbers from the filter: an output frame's `time`, and a source frame's `shutter`, both in frames, and `deblur`.
SETTING = "setting"
# A number that the host reads is started this many frames early, so that reading it never drains a GPU's queue.
LOOKAHEAD = 1

PICTURE = ("luma", "chroma")
# The property that every output frame has. It is in degrees.
SHUTTER_ANGLE = "BinShutter"


class Tap(NamedTuple):
    """One output of a step, for the source frame `offset` away."""

    step: str
    output: str
    offset: int = 0

    @property
    def name(self) -> str:
        """What back ends call this input."""
        return f"{self.step}.{self.output}.{self.offset}"


def taps(step: str, outputs: str, *offsets: int) -> tuple[Tap, ...]:
    """Each of the space-separated outputs, at each offset."""
    return tuple(Tap(step, output, offset) for offset in offsets or (0,) for output in outputs.split())


class Step(NamedTuple):
    inputs: tuple[Tap, ...]
    outputs: tuple[str, ...]
    # What the step calls its inputs, where the plan has some of them read other results than it declared.
    names: tuple[str, ...] = ()

    @property
    def named(self) -> dict[str, Tap]:
        return dict(zip(self.names or [tap.name for tap in self.inputs], self.inputs, strict=True))


class Branch(NamedTuple):
    """Stands for the step `then` where the single number `on` is above zero, and else for `otherwise`."""

    on: Tap
    then: str
    otherwise: str


class Property(NamedTuple):
    """A frame property: the single number `tap`, times `scale`."""

    tap: Tap
    scale: float = 1


class Job(NamedTuple):
    """What the user asks of a model."""

    deblur: bool = True
    shutter_given: bool = False
    halfway_only: bool = True
    shorter_side: int = 0
    in_part: bool = False  # only a share of the blur is to go
    # With it, the plan starts and ends at a frame's own planes.
    coding: Coding | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """No step reads its own past, so every result depends on a short window of frames and nothing else."""

    steps: Mapping[str, Step]
    # Names that stand for another step.
    links: Mapping[str, str] = field(default_factory=dict)
    branches: Mapping[str, Branch] = field(default_factory=dict)
    # The steps whose `luma` and `chroma` are the output at a source frame's time, and after it.
    at_source: str
    between: str
    properties: Mapping[str, Property] = field(default_factory=dict)
    # SMALL is FRAME halved this many times. Its sides are multiples of `size_multiple`.
    halvings: int = 0
    size_multiple: int

    def linked(self, name: str) -> str:
        return self.linked(self.links[name]) if name in self.links else name

    def reads(self, name: str) -> set[tuple[str, int]]:
        """The steps and branches that this one may read directly, with their offsets."""
        if branch := self.branches.get(name):
            inputs = [(branch.on.step, branch.on.offset), (branch.then, 0), (branch.otherwise, 0)]
        else:
            inputs = [(tap.step, tap.offset) for tap in self.steps[name].inputs] if name in self.steps else []
        return {(self.linked(step), offset) for step, offset in inputs}

    @cached_property
    def channels(self) -> list[Channel]:
        """Those that it gives as a frame's own planes. None, unless the job has a coding."""
        return [channel for channel in (COLOUR, ALPHA) if channel.output in self.links]

    @property
    def ends(self) -> set[str]:
        """What the filter asks for."""
        asked = (name for each in self.channels for name in (each.output, each.together, each.developed))
        pictures = [name for name in asked if name in self.links]
        numbers = [tap.step for tap, _ in self.properties.values()]
        return set(map(self.linked, [*(pictures or (self.at_source, self.between)), *numbers]))

    def upstream(self, name: str) -> set[str]:
        """This name, and all that it may depend on."""
        found, waiting = set(), [self.linked(name)]
        while waiting:
            found.add(name := waiting.pop())
            waiting += {earlier for earlier, _ in self.reads(name)} - found
        return found

    def rerouted(self, steps: Container[str], output: str, routes: Mapping[str, str]) -> Self:
        """These steps read this output from other names than they declared."""

        def changed(step: Step) -> Step:
            inputs = (t._replace(step=routes.get(t.step, t.step)) if t.output == output else t for t in step.inputs)
            return Step(tuple(inputs), step.outputs, tuple(step.named))

        return replace(self, steps={name: changed(s) if name in steps else s for name, s in self.steps.items()})

    @cached_property
    def order(self) -> list[str]:
        """Every name that an output frame may need, each after those that it reads."""
        order: dict[str, None] = {}

        def visit(name: str) -> None:
            if name not in order:
                for earlier, _ in sorted(self.reads(name)):
                    visit(earlier)
                order[name] = None

        for name in sorted(self.ends):
            visit(name)
        return list(order)

    def pruned(self) -> Self:
        return replace(self, steps={name: self.steps[name] for name in self.order if name in self.steps})

    @cached_property
    def reach(self) -> dict[str, tuple[int, int]]:
        """For each name, the offsets of the first and the last source frame that it depends on."""
        return self._reach(0)

    def _reach(self, lookahead: int) -> dict[str, tuple[int, int]]:
        reach: dict[str, tuple[int, int]] = {}
        for name in self.order:
            reads = self.reads(name)
            if branch := self.branches.get(name):
                reads.add((self.linked(branch.on.step), branch.on.offset + lookahead))
            offsets = [near + far for earlier, near in reads for far in reach[earlier]] or [0]
            reach[name] = min(offsets), max(offsets)
        return reach

    @cached_property
    def settings_read(self) -> dict[str, list[str]]:
        settings: dict[str, list[str]] = {}
        for name in self.order:
            inputs = self.steps[name].inputs if name in self.steps else ()
            inputs += (self.branches[name].on,) if name in self.branches else ()
            direct = {tap.output for tap in inputs if self.linked(tap.step) == SETTING}
            settings[name] = sorted(direct.union(*(settings[earlier] for earlier, _ in self.reads(name))))
        return settings

    @cached_property
    def window(self) -> range:
        """The offsets of all frames that an output frame needs. Both neighbours are in it, to find cuts."""
        reach = self._reach(LOOKAHEAD)
        offsets = [-1, 1, *(offset for name in self.ends for offset in reach[name])]
        offsets += [reach[self.linked(tap.step)][1] + LOOKAHEAD for tap, _ in self.properties.values()]
        return range(min(offsets), max(offsets) + 1)

    def to_json(self) -> str:
        return json.dumps({name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        plain = json.loads(text)
        typed = {
            "steps": {
                name: Step(tuple(Tap(*tap) for tap in inputs), tuple(outputs), tuple(names))
                for name, (inputs, outputs, names) in plain["steps"].items()
            },
            "branches": {name: Branch(Tap(*on), *ways) for name, (on, *ways) in plain["branches"].items()},
            "properties": {name: Property(Tap(*tap), scale) for name, (tap, scale) in plain["properties"].items()},
        }
        return cls(**plain | typed)
