"""Checks the very engines that a clip will run against torch on the CPU, step by step, on a moving texture."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from vsbin.backends.base import Array, Backend
from vsbin.backends.cache import forget, keep, recall
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.rehearsal import ANY_SETTING, Rehearsal
from vsbin.backends.survey import graphs_for
from vsbin.colour import ycc_from_rgb
from vsbin.models.catalogue import Model
from vsbin.stream.plan import Plan
from vsbin.stream.source import PLANES, SOURCE

LEAST_AGREEMENT = {"fp32": 60, "fp16": 45, "bf16": 45}
FRAMES = 3
# In pixels of the working size a frame. No whole number, so that sampling has to interpolate.
VELOCITY = (4.5, 1.35)
# The texture is a sum of this many waves, whose frequencies spread by this many radians a pixel.
WAVES, SPREAD = 48, 0.3


def disagreement(
    backend: Backend[Any], model: Model, plan: Plan, layout: Layout, say: Callable[[], None]
) -> str | None:
    """How the back end's picture is wrong, if it is. Each engine is checked once for each runtime and card."""
    graphs = graphs_for(model, plan, layout, backend.precision)
    for graph in graphs:
        if fault := recall("fault", (graph, backend.runtime)):
            return fault.decode()
    if not (unchecked := [graph for graph in graphs if not recall("verdict", (graph, backend.runtime))]):
        return None
    say()
    return _judged(backend, agreement(backend, model, plan, layout, unchecked))


def measured_disagreement(backend: Backend[Any], model: Model, plan: Plan, layout: Layout) -> str | None:
    """Whatever was found before. Engines that had failed at other sizes get another chance too."""
    forget("fault")
    return _judged(backend, agreement(backend, model, plan, layout))


def _judged(backend: Backend[Any], scores: Mapping[Graph, float]) -> str | None:
    """The first step that fails, since it spoils the inputs of the rest. An error leaves no verdict: it may pass."""
    least = LEAST_AGREEMENT[backend.precision]
    for graph, score in scores.items():
        if score < least:
            fault = f"its {graph.step} step agrees with the CPU to only {score:.0f} dB, where {least} is needed"
            keep("fault", (graph, backend.runtime), fault.encode())
            return fault
        keep("verdict", (graph, backend.runtime), b"agrees")
    return None


def agreement(
    backend: Backend[Any], model: Model, plan: Plan, layout: Layout, only: Container[Graph] | None = None
) -> dict[Graph, float]:
    """For each engine in the order of running, the PSNR of its worst output."""
    comparer = _Comparer(backend, model, only)
    comparer.perform(plan, partial(_picture, backend, plan, layout), FRAMES)
    return comparer.scores


class _Comparer(Rehearsal):
    """The back end runs the whole plan. The slow reference repeats only each engine's first run, on the same inputs."""

    def __init__(self, backend: Backend[Any], model: Model, only: Container[Graph] | None) -> None:
        from vsbin.backends.torch_backend import TorchBackend

        self._backend, self._reference = backend, TorchBackend(model, "fp32", "cpu")
        self._model, self._only = model, only
        self._outputs: dict[Graph, Mapping[str, Any]] = {}
        self.scores: dict[Graph, float] = {}

    def run(self, step: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        backend, reference = self._backend, self._reference
        graph = Graph.of(self._model, step, inputs, backend.precision)
        # The second way through the branches is only for the engines that the first left out.
        if self.outcome or graph not in self._outputs:
            self._outputs[graph] = backend.run(step, inputs)
        outputs = self._outputs[graph]
        if graph not in self.scores and (self._only is None or graph in self._only):
            same = {name: reference.upload(value) for name, value in _fetched(backend, inputs).items()}
            given, right = _fetched(backend, outputs), _fetched(reference, reference.run(step, same))
            self.scores[graph] = min(_psnr(given[name], right[name]) for name in right)
        # An estimate such as a closed shutter would leave later steps nothing to do.
        return {name: self.constant(ANY_SETTING) if max(value.shape) == 1 else value for name, value in outputs.items()}

    def constant(self, value: float) -> Any:
        return self._backend.constant(value)


def _fetched(backend: Backend[Any], buffers: Mapping[str, Any]) -> dict[str, Array]:
    return dict(zip(buffers, backend.download(list(buffers.values()))(), strict=True))


def _psnr(given: Array, right: Array) -> float:
    """Pictures peak at 1. Flows and features are held to their own peak."""
    error = np.mean(np.square(np.subtract(given, right, dtype=float))) / max(float(np.abs(right).max()), 1) ** 2
    return float(-10 * np.log10(error + 1e-20)) if np.isfinite(error) else 0


def _picture(backend: Backend[Any], plan: Plan, layout: Layout, step: str, frame: int) -> dict[str, Any]:
    shapes, matrix = layout.shapes(plan, step), ycc_from_rgb()
    extent = layout.height / (1 << plan.halvings), layout.width / (1 << plan.halvings)
    picture: dict[str, Any] = {"matrix": np.stack([matrix, np.linalg.inv(matrix)])[None].astype(np.float32)}
    if step == SOURCE:
        picture["scales"] = np.array([0, 255, 128, 255, 128, 255, 0, 255], np.float32).reshape(shapes["scales"])
        for name in shapes.keys() & PLANES:
            picture[name] = (128 + 255 * _waves(shapes[name], extent, frame)).clip(0, 255).astype(np.uint8)
    else:
        picture["luma"] = _waves(shapes["luma"], extent, frame) + 0.5
        picture["chroma"] = _waves(shapes["chroma"], extent, frame)
    return {name: backend.upload(planes) for name, planes in picture.items()}


def _waves(shape: Sequence[int], extent: tuple[float, float], frame: int) -> Array:
    """`extent` is the picture's height and width at the working size."""
    _, channels, height, width = shape
    x = (np.arange(width) + 0.5) * extent[1] / width - VELOCITY[0] * frame
    y = (np.arange(height) + 0.5) * extent[0] / height - VELOCITY[1] * frame
    across, down, phase = np.random.default_rng(channels).laplace(0, SPREAD, (3, 1, channels, WAVES, 1))
    # Each wave is a column times a row, so one product adds them all up.
    columns, rows = (np.exp(1j * angles).astype(np.complex64) for angles in (down * y + 100 * phase, across * x))
    return np.float32(0.03) * (columns.mT @ rows).imag
