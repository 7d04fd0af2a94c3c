"""Runs a network's declared steps on batches of scenes, as the stream runs them on a clip."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor

from vsbin.models.interface import Network
from vsbin.models.steps import Given, Outputs
from vsbin.stream.plan import FRAME, Job, Plan

# For each step, its results by the frame that they stand at.
Known = Mapping[str, Mapping[int, Outputs]]


def by_frame(first: int, **stacks: Tensor) -> dict[int, Outputs]:
    """From tensors of (scenes, frames, ...) that begin at frame `first`."""
    count = next(iter(stacks.values())).shape[1]
    return {first + index: {name: stack[:, index] for name, stack in stacks.items()} for index in range(count)}


def unroll(network: Network, supplied: Known, wanted: Mapping[str, Sequence[int]]) -> Known:
    """All that is known once the wanted steps have run at the wanted frames.

    Supplied results, which may go by the name of a link, are not made again. Only wanted ones carry a gradient.
    Every branch is taken. The results include what a step computes beyond its declared outputs.
    """
    plan, steps = network.plan(Job()), network.steps()
    known = defaultdict(dict, {_taken(plan, name): dict(results) for name, results in supplied.items()})

    def read(name: str, output: str, frame: int) -> Tensor:
        name = _taken(plan, name)
        # Beyond a scene, as beyond a shot, the nearest frame stands in.
        frame = min(max(frame, min(known[name])), max(known[name])) if name == FRAME else frame
        return known[name][frame][output]

    @cache
    def gathered(name: str, output: str, frames: tuple[int, ...], has_gradient: bool) -> Tensor:
        """Many steps read the same batch. One that was joined with no gradient cannot serve a step that learns."""
        return joined([read(name, output, frame) for frame in frames])

    def run(name: str, frames: Sequence[int]) -> None:
        """All the frames as one batch."""
        has_gradient = torch.is_grad_enabled()
        inputs = {
            tap.name: gathered(tap.step, tap.output, tuple(frame + tap.offset for frame in frames), has_gradient)
            for tap in plan.steps[name].inputs
        }
        outputs = steps[name].compute(Given(inputs))
        parts = zip(*(batch.chunk(len(frames)) if frames[1:] else [batch] for batch in outputs.values()), strict=True)
        known[name] |= {frame: dict(zip(outputs, part, strict=True)) for frame, part in zip(frames, parts, strict=True)}

    missing = _missing(plan, known, wanted)
    for name in filter(plan.steps.__contains__, plan.order):
        if others := sorted(missing[name] - set(wanted.get(name, ()))):
            with torch.no_grad():
                run(name, others)
        if name in wanted:
            run(name, wanted[name])
    return known


def joined(batches: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(batches)) if len(batches) > 1 else batches[0]


def across(known: Known, step: str, output: str, frames: Iterable[int]) -> Tensor:
    """As one batch: all scenes' first frame, then all scenes' second."""
    return joined([known[step][frame][output] for frame in frames])


def _taken(plan: Plan, name: str) -> str:
    name = plan.linked(name)
    return _taken(plan, plan.branches[name].then) if name in plan.branches else name


def _missing(plan: Plan, supplied: Known, wanted: Mapping[str, Sequence[int]]) -> dict[str, set[int]]:
    """For each step, the frames at which it has to run."""
    missing = defaultdict(set, {name: set(frames) for name, frames in wanted.items()})
    for name in filter(plan.steps.__contains__, reversed(plan.order)):
        missing[name] -= supplied.get(name, {}).keys()
        for tap in plan.steps[name].inputs:
            missing[_taken(plan, tap.step)] |= {frame + tap.offset for frame in missing[name]}
    return missing
