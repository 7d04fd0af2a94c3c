"""Runs every step of a plan, whichever way its branches would go."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from vsbin.stream.plan import Plan
from vsbin.stream.stream import Request, Stream

# Serves as a time, a shutter or a share. At 0, 1/2 or 1, some terms would vanish.
ANY_SETTING = 0.6


class Rehearsal(ABC):
    """Takes a back end's place in a stream, and decides the branches itself."""

    outcome = 1  # of every branch

    @abstractmethod
    def run(self, step: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]: ...

    @abstractmethod
    def constant(self, value: float) -> Any: ...

    def number(self, buffer: Any) -> float:
        return self.outcome

    def perform(self, plan: Plan, read_frame: Callable[[str, int], Mapping[str, Any]], frames: int) -> None:
        """Each step runs first for the middle one of this many frames. All branches go one way, and then the other."""
        settings = {name: ANY_SETTING for names in plan.settings_read.values() for name in names}
        request = Request(shot=range(frames), place=(frames - 1) // 2, read_frame=read_frame, settings=settings)
        for self.outcome in (1, 0):
            stream = Stream(plan, self)
            for step in plan.steps:
                stream.result(step, request.place, request)
