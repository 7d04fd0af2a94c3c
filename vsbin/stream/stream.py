"""Runs the steps that a frame needs, and remembers recent results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from vsbin.stream.plan import FRAME, SETTING, SMALL, Plan, Tap
from vsbin.stream.results import Result, Results

# In bytes. Forward play at 1080p needs a little more, and gets it.
BUDGET = 128 << 20
# While a frame is being made, results this many places behind it are likely to be read again.
NEAR = 6


class Runner(Protocol):
    """A back end, as the stream uses it. Its values have `nbytes`."""

    def run(self, step: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]: ...

    def constant(self, value: float) -> Any: ...

    def number(self, buffer: Any) -> float: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    """Places count along `shot`, which lists the source frames that may be read. Beyond it, the nearest stands in."""

    shot: Sequence[int]
    # Of the output frame.
    place: int
    # From FRAME or SMALL, and a source frame's number.
    read_frame: Callable[[str, int], Mapping[str, Any]]
    settings: Mapping[str, float]
    # Pictures that share frame numbers, as colour and alpha do, need names of their own.
    layer: str = ""

    def frame_at(self, place: int) -> int:
        return self.shot[min(max(place, 0), len(self.shot) - 1)]


class Stream:
    """Results are keyed on exactly the frames and settings they depend on, so the cache can only save time."""

    def __init__(self, plan: Plan, runner: Runner, budget: int = BUDGET) -> None:
        self._plan, self._runner, self._budget = plan, runner, budget
        self.results = Results[Any]()

    def chosen(self, name: str, place: int, request: Request) -> str:
        """The step that a link or a branch stands for."""
        name = self._plan.linked(name)
        if not (branch := self._plan.branches.get(name)):
            return name
        return self.chosen(
            branch.then if self.number(branch.on, place, request) > 0 else branch.otherwise, place, request
        )

    def result(self, name: str, place: int, request: Request) -> Mapping[str, Any]:
        return self._result(self.chosen(name, place, request), place, request).values

    def number(self, tap: Tap, place: int, request: Request) -> float:
        step = self.chosen(tap.step, place + tap.offset, request)
        if step == SETTING:
            return request.settings[tap.output]
        result = self._result(step, place + tap.offset, request)
        if tap.output not in result.numbers:
            result.numbers[tap.output] = self._runner.number(result.values[tap.output])
        return result.numbers[tap.output]

    def trim(self, request: Request) -> None:
        """Comes back within the budget, but keeps what playing on will read."""
        self.results.trim(self._budget, partial(self._is_read_later, request))

    def _is_read_later(self, request: Request, result: Result[Any]) -> bool:
        # What depends on the time serves one output frame.
        return "time" not in self._plan.settings_read[result.step] and any(
            request.frame_at(request.place + first) <= result.frame <= request.frame_at(request.place + last)
            for first, last in self._plan.lifetimes[result.step]
        )

    def _make_room(self, place: int, request: Request) -> None:
        """A seek drops what stands outside its shot, and then, as it runs through the window, what it has passed."""
        first, last = request.shot[0], request.shot[-1]
        self.results.trim(self._budget // 4, lambda result: first <= result.frame <= last)
        near = request.frame_at(min(place, request.place) - NEAR)
        self.results.trim(self._budget, lambda result: result.frame >= near or self._is_read_later(request, result))

    def _result(self, step: str, place: int, request: Request) -> Result[Any]:
        def make() -> Result[Any]:
            self._make_room(place, request)
            frame = request.frame_at(place)
            if step in (FRAME, SMALL):
                values = request.read_frame(step, frame)
            else:
                inputs = {tap.name: self._value(tap, place, request) for tap in self._plan.steps[step].inputs}
                values = self._runner.run(step, inputs)
            return Result(step, frame, values, sum(value.nbytes for value in values.values()))

        frames = tuple(request.frame_at(place + offset) for offset in self._plan.frames_read[step])
        settings = tuple(request.settings[name] for name in self._plan.settings_read[step])
        return self.results.get((request.layer, step, frames, settings), make)

    def _value(self, tap: Tap, place: int, request: Request) -> Any:
        if self._plan.linked(tap.step) == SETTING:
            return self._runner.constant(request.settings[tap.output])
        return self.result(tap.step, place + tap.offset, request)[tap.output]
