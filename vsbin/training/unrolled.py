"""Runs a network's declared steps on batches of scenes, as the stream runs them on a clip."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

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


def unroll(network: Network, supplied: Known, wanted: Mapping[str, Sequence[int]]) -> dict[str, Outputs]:
    """The wanted steps at the wanted frames, as batches: all scenes' first frame, then all scenes' second.

    Supplied steps are not run, and only wanted results carry a gradient. Every branch is taken. The results include
    what a step computes beyond its declared outputs.
    """
    plan, steps = network.plan(Job()), network.steps()
    known = {name: dict(results) for name, results in supplied.items()}

    def read(name: str, output: str, frame: int) -> Tensor:
        name = _taken(plan, name)
        # Beyond a scene, as beyond a shot, the nearest frame stands in.
        frame = min(max(frame, min(known[name])), max(known[name])) if name == FRAME else frame
        return known[name][frame][output]

    def run(name: str, frames: Sequence[int]) -> Outputs:
        inputs = {
            tap.name: torch.cat([read(tap.step, tap.output, frame + tap.offset) for frame in frames])
            for tap in plan.steps[name].inputs
        }
        outputs = steps[name].compute(Given(inputs))
        parts = {output: batch.unflatten(0, (len(frames), -1)).transpose(0, 1) for output, batch in outputs.items()}
        known.setdefault(name, {}).update(zip(frames, by_frame(0, **parts).values(), strict=True))
        return outputs

    needed, results = _needed(plan, supplied, wanted), {}
    for name in (name for name in plan.order if name in plan.steps and name not in supplied):
        if others := sorted(needed[name] - set(wanted.get(name, ()))):
            with torch.no_grad():
                run(name, others)
        if name in wanted:
            results[name] = run(name, wanted[name])
    return results


def _taken(plan: Plan, name: str) -> str:
    name = plan.linked(name)
    return _taken(plan, plan.branches[name].then) if name in plan.branches else name


def _needed(plan: Plan, supplied: Known, wanted: Mapping[str, Sequence[int]]) -> dict[str, set[int]]:
    needed = defaultdict(set, {name: set(frames) for name, frames in wanted.items()})
    for name in reversed(plan.order):
        if name in plan.steps and name not in supplied:
            for tap in plan.steps[name].inputs:
                needed[_taken(plan, tap.step)] |= {frame + tap.offset for frame in needed[name]}
    return needed
