"""Checks a back end's picture against torch on the CPU, step by step, on a small moving clip."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from vsbin.backends.base import Array, Backend
from vsbin.backends.cache import keep, recall
from vsbin.backends.graph import Layout
from vsbin.backends.rehearsal import ANY_SETTING, rehearse
from vsbin.colour import ycc_from_rgb
from vsbin.models.catalogue import Model
from vsbin.stream.plan import Plan

LEAST_AGREEMENT = {"fp32": 60, "fp16": 45, "bf16": 45}
# At the working size.
WIDTH, HEIGHT, FRAMES = 96, 64, 3
# In widths and heights a frame. No whole number of pixels, so that sampling has to interpolate.
VELOCITY = (0.047, 0.021)
WAVES = 48
AGREES = b"agrees"


def disagreement(backend: Backend[Any], model: Model, plan: Plan, say: Callable[[], None]) -> str | None:
    """How the back end's picture is wrong, if it is. Measured once for each model, runtime and card."""
    if verdict := recall("verdict", _identity(backend, model, plan)):
        return None if verdict == AGREES else verdict.decode()
    say()
    return measured_disagreement(backend, model, plan)


def measured_disagreement(backend: Backend[Any], model: Model, plan: Plan) -> str | None:
    """Replaces any earlier verdict. An error leaves none, since it may pass."""
    scores, least = agreement(backend, model, plan), LEAST_AGREEMENT[backend.precision]
    worst, verdict = min(scores, key=scores.__getitem__), None
    if scores[worst] < least:
        verdict = f"its {worst} step agrees with the CPU to only {scores[worst]:.0f} dB, where {least} is needed"
    keep("verdict", _identity(backend, model, plan), verdict.encode() if verdict else AGREES)
    return verdict


def agreement(backend: Backend[Any], model: Model, plan: Plan) -> dict[str, float]:
    """For each step, the PSNR of its worst output."""
    comparer = _Comparer(backend, model)
    rehearse(plan, comparer, partial(_picture, plan), FRAMES)
    return comparer.scores


def _identity(backend: Backend[Any], model: Model, plan: Plan) -> object:
    return model.digest, plan.to_json(), backend.runtime, backend.precision


class _Comparer:
    """Both back ends get the reference's inputs, so that a fault shows in the step that has it."""

    def __init__(self, backend: Backend[Any], model: Model) -> None:
        from vsbin.backends.torch_backend import TorchBackend

        self._backend, self._reference = backend, TorchBackend(model, "fp32", "cpu")
        self.scores: dict[str, float] = {}

    def run(self, step: str, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        right, given = (_run(backend, step, inputs) for backend in (self._reference, self._backend))
        self.scores[step] = min(self.scores.get(step, np.inf), *(_psnr(given[name], right[name]) for name in right))
        # An estimate such as a closed shutter would leave later steps nothing to do.
        return {name: self.constant(ANY_SETTING) if value.size == 1 else value for name, value in right.items()}

    def constant(self, value: float) -> Array:
        return np.full((1, 1, 1, 1), value, np.float32)

    def number(self, buffer: Array) -> float:
        return float(buffer.item())


def _run(backend: Backend[Any], step: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
    outputs = backend.run(step, {name: backend.upload(value) for name, value in inputs.items()})
    return dict(zip(outputs, backend.download(list(outputs.values()))(), strict=True))


def _psnr(given: Array, right: Array) -> float:
    """Pictures peak at 1. Flows and features are held to their own peak."""
    error = np.mean(np.square(given - right, dtype=float)) / max(float(np.abs(right).max()), 1) ** 2
    return float(-10 * np.log10(error + 1e-20)) if np.isfinite(error) else 0


def _picture(plan: Plan, step: str, frame: int) -> dict[str, Array]:
    shapes = Layout(WIDTH << plan.halvings, HEIGHT << plan.halvings).shapes(plan, step)
    matrix = ycc_from_rgb()
    matrices = np.stack([matrix, np.linalg.inv(matrix)])[None].astype(np.float32)
    return {"luma": _waves(shapes["luma"], frame) + 0.5, "chroma": _waves(shapes["chroma"], frame), "matrix": matrices}


def _waves(shape: tuple[int, ...], frame: int) -> Array:
    _, channels, height, width = shape
    x = (np.arange(width) + 0.5) / width - VELOCITY[0] * frame
    y = (np.arange(height)[:, None] + 0.5) / height - VELOCITY[1] * frame
    across, down, phase = np.random.default_rng(channels).laplace(0, 25, (3, WAVES, 1, channels, 1, 1))
    return np.float32(0.03) * np.sin(across * x + down * y + phase).sum(0, np.float32)
