"""Runs the steps that a frame needs, and remembers recent results."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from vsbin.stream.plan import FRAME, SETTING, Plan, Tap


@dataclass(frozen=True, kw_only=True)
class Request[Value]:
    shot: range  # the source frames that may be read; beyond them, the nearest stands in
    read_frame: Callable[[int], Mapping[str, Value]]
    settings: Mapping[str, float]


class Stream[Value]:
    """Results are keyed on exactly the frames and settings they depend on, so the cache can only save time."""

    def __init__(
        self,
        plan: Plan,
        run: Callable[[str, Sequence[Value]], Sequence[Value]],
        constant: Callable[[float], Value],
        capacity: int,
    ) -> None:
        self._plan, self._run, self._constant, self._capacity = plan, run, constant, capacity
        self._reads = {
            step: (sorted(plan.frames_read(step)), sorted(plan.settings_read(step))) for step in (FRAME, *plan.steps)
        }
        self._recent: dict[str, OrderedDict[Hashable, Mapping[str, Value]]] = defaultdict(OrderedDict)

    def result(self, step: str, index: int, request: Request[Value]) -> Mapping[str, Value]:
        offsets, settings = self._reads[step]
        frames = tuple(min(max(index + offset, request.shot[0]), request.shot[-1]) for offset in offsets)
        key = (frames, tuple(request.settings[name] for name in settings))
        recent = self._recent[step]
        if key not in recent:
            recent[key] = request.read_frame(frames[0]) if step == FRAME else self._compute(step, index, request)
            if len(recent) > self._capacity:
                recent.popitem(last=False)
        recent.move_to_end(key)
        return recent[key]

    def _compute(self, step: str, index: int, request: Request[Value]) -> Mapping[str, Value]:
        def value(tap: Tap) -> Value:
            if tap.step == SETTING:
                return self._constant(request.settings[tap.output])
            return self.result(tap.step, index + tap.offset, request)[tap.output]

        inputs, outputs = self._plan.steps[step]
        return dict(zip(outputs, self._run(step, [value(tap) for tap in inputs]), strict=True))
