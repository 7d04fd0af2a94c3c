"""Runs the steps that a frame needs, and remembers recent results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, Protocol

from vsbin.stream.lifetimes import Span, lifetimes
from vsbin.stream.plan import LOOKAHEAD, SETTING, Plan, Tap
from vsbin.stream.results import Result, Results

# In bytes. Forward play at 1080p needs more, and gets it.
BUDGET = 128 << 20
# While a frame is being made, results this many places behind it are likely to be read again.
NEAR = 8
# Between output frames this few source frames apart, every result is kept.
CLOSE = 16
# An output frame that makes more results than the first is a seek, which then trims after each few.
SEEK, SEEK_TRIMS_EVERY = 32, 8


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
    # From a name that the plan reads and has no step for, and a source frame's number.
    read_frame: Callable[[str, int], Mapping[str, Any]]
    # Of the output frame. Any other setting is a source frame's own, and never changes.
    settings: Mapping[str, float]
    frame_settings: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    # For what to keep: whether the clip plays backward, and the offsets in frames of other output frames being made.
    backward: bool = False
    others: Sequence[int] = ()

    def frame_at(self, place: int) -> int:
        return self.shot[min(max(place, 0), len(self.shot) - 1)]

    def frames_at(self, first: int, last: int) -> tuple[int, ...]:
        if first >= 0 and last < len(self.shot):
            return tuple(self.shot[first : last + 1])
        return tuple(map(self.frame_at, range(first, last + 1)))

    def setting(self, name: str, place: int) -> float:
        return self.settings[name] if name in self.settings else self.frame_settings[self.frame_at(place)][name]


class Stream:
    """Results are keyed on exactly the frames and settings they depend on, so the cache can only save time."""

    def __init__(
        self,
        plan: Plan,
        runner: Runner,
        budget: int = BUDGET,
        *,
        results: Results[Any] | None = None,
        start_number: Callable[[Any], Callable[[], float]] | None = None,
    ) -> None:
        """Plans of one model may share `results`. `start_number` begins to bring a number to the host."""
        self.plan, self.results = plan, results or Results[Any]()
        self._runner, self._budget = runner, budget
        self._start_number = start_number or (lambda buffer: partial(runner.number, buffer))
        self._constant = lru_cache(256)(runner.constant)
        self._links = {name: plan.linked(name) for name in plan.links}
        self._inputs = {name: _by_result(step.named) for name, step in plan.steps.items()}
        # In the declared order, which is an engine's.
        self._blank_inputs = {name: dict.fromkeys(step.named) for name, step in plan.steps.items()}
        self._lifetimes = cache(partial(lifetimes, plan))
        self._made = 0  # since the last output frame

    def chosen(self, name: str, place: int, request: Request) -> str:
        """The step that a link or a branch stands for."""
        name = self._links.get(name, name)
        if not (branch := self.plan.branches.get(name)):
            return name
        side = branch.then if self.number(branch.on, place, request) > 0 else branch.otherwise
        return self.chosen(side, place, request)

    def result(self, name: str, place: int, request: Request) -> Mapping[str, Any]:
        return self._result(self.chosen(name, place, request), place, request).values

    def run(self, name: str, request: Request, given: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any]:
        """At the request's place, with `given` standing for some of the names that it reads. The result is not kept."""
        if self.plan.links.get(name) in given:
            return given[self.plan.links[name]]
        return self._made_values(self.chosen(name, request.place, request), request.place, request, given)

    def number(self, tap: Tap, place: int, request: Request) -> float:
        place += tap.offset
        step = self.chosen(tap.step, place, request)
        if step == SETTING:
            return request.setting(tap.output, place)
        numbers = self._started(step, tap.output, place, request)
        if callable(number := numbers[tap.output]):
            numbers[tap.output] = number = number()
            if not request.backward and place + LOOKAHEAD < len(request.shot):
                self._started(step, tap.output, place + LOOKAHEAD, request)
        return number

    def trim(self, request: Request) -> None:
        """Ends an output frame. It comes back within the budget, but keeps what playing on will read."""
        self._made = 0
        self.results.trim(self._budget, self._read_later(request))

    def _started(self, step: str, output: str, place: int, request: Request) -> dict[str, float | Callable[[], float]]:
        result = self._result(step, place, request)
        if output not in result.numbers:
            result.numbers[output] = self._start_number(result.values[output])
        return result.numbers

    def _read_later(self, request: Request) -> Callable[[Result[Any]], bool]:
        runs = _runs(request.others)
        frames = {
            step: _frames(request, span, runs) for step, span in self._lifetimes(backward=request.backward).items()
        }
        if len(runs) == 1:
            return lambda result: result.step in frames and result.frame in frames[result.step][0]
        return lambda result: any(result.frame in each for each in frames.get(result.step, ()))

    def _make_room(self, place: int, request: Request) -> None:
        """A seek drops what stands outside its window, and then, as it runs through that, what it has passed."""
        windows = _frames(request, (self.plan.window[0], self.plan.window[-1]), _runs(request.others))
        self.results.trim(self._budget // 4, lambda result: any(result.frame in window for window in windows))
        near, is_read_later = request.frame_at(min(place, request.place) - NEAR), self._read_later(request)
        # Steps that are read from far behind gather what it has passed, which it may need again for want of a frame.
        gathered = {step for step, (first, _) in self._lifetimes(backward=False).items() if first < -NEAR}
        self.results.trim(self._budget, lambda each: each.frame >= near or each.step in gathered or is_read_later(each))

    def _result(self, step: str, place: int, request: Request) -> Result[Any]:
        first, last = self.plan.reach[step]
        settings = tuple(map(request.settings.get, self.plan.settings_read[step]))
        key = step, request.frames_at(place + first, place + last), settings
        if not (result := self.results.get(key)):
            values = self._made_values(step, place, request, {})
            result = Result(step, request.frame_at(place), values, sum(value.nbytes for value in values.values()))
            self.results.add(key, result)
            self._made += 1
            if self._made >= SEEK and self._made % SEEK_TRIMS_EVERY == 0:
                self._make_room(place, request)
        return result

    def _made_values(
        self, step: str, place: int, request: Request, given: Mapping[str, Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        if step not in self._inputs:
            return request.read_frame(step, request.frame_at(place))
        inputs = self._blank_inputs[step].copy()
        for (name, offset), outputs in self._inputs[step].items():
            at = place + offset
            if name in given:
                values = given[name]
            elif (earlier := self.chosen(name, at, request)) == SETTING:
                values = {output: self._constant(request.setting(output, at)) for _, output in outputs}
            else:
                values = self._result(earlier, at, request).values
            for tap, output in outputs:
                inputs[tap] = values[output]
        return self._runner.run(step, inputs)


def _by_result(inputs: Mapping[str, Tap]) -> dict[tuple[str, int], list[tuple[str, str]]]:
    """Each result that a step reads, with the names of the taps on it and their outputs."""
    grouped: dict[tuple[str, int], list[tuple[str, str]]] = {}
    for name, tap in inputs.items():
        grouped.setdefault((tap.step, tap.offset), []).append((name, tap.output))
    return grouped


def _runs(others: Sequence[int]) -> list[Span]:
    """The output frames being made, as runs of those that stand close enough to share results."""
    runs: list[Span] = []
    for offset in sorted({0, *others}):
        start = runs.pop()[0] if runs and offset - runs[-1][1] <= CLOSE else offset
        runs.append((start, offset))
    return runs


def _frames(request: Request, span: Span, runs: Sequence[Span]) -> list[range]:
    """For each run, the frames within this span of it. It may stand beyond a cut."""
    own, (first, last) = request.frame_at(request.place), span
    start = min(request.frame_at(request.place + first), own + first)
    end = max(request.frame_at(request.place + last), own + last)
    return [range(start + before, end + after + 1) for before, after in runs]
