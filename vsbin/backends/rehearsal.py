"""Runs every step of a plan, whichever way its branches would go."""

from collections.abc import Callable, Mapping
from typing import Any

from vsbin.stream.plan import Plan
from vsbin.stream.stream import Request, Runner, Stream

# Serves as a time, a shutter or a share. At 0, 1/2 or 1, some terms would vanish.
ANY_SETTING = 0.6


def rehearse(plan: Plan, runner: Runner, read_frame: Callable[[str, int], Mapping[str, Any]], frames: int) -> None:
    """For the middle one of this many frames."""
    settings = {name: ANY_SETTING for names in plan.settings_read.values() for name in names}
    request = Request(shot=range(frames), place=(frames - 1) // 2, read_frame=read_frame, settings=settings)
    stream = Stream(plan, runner)
    for step in plan.steps:
        stream.result(step, request.place, request)
