"""What an engine is built for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from vsbin.models.catalogue import Model
from vsbin.stream.plan import SMALL, Plan
from vsbin.stream.source import FACTS, PLANES, SOURCE

# Of each input, by name.
type Shapes = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Graph:
    """One step of a model, at one size and precision."""

    model: Model
    step: str
    shapes: Shapes
    precision: str

    @classmethod
    def of(cls, model: Model, step: str, inputs: Mapping[str, Any], precision: str) -> Self:
        return cls(model, step, tuple((name, tuple(buffer.shape)) for name, buffer in inputs.items()), precision)

    def __repr__(self) -> str:
        """The same in every process, since it names the graph in the cache."""
        return f"Graph{self.model.digest, self.step, self.shapes, self.precision}"


class Layout(NamedTuple):
    """A clip's frames, as far as they shape its engines."""

    width: int
    height: int
    planes: int = 3
    subsampling_w: int = 1
    subsampling_h: int = 1

    def shapes(self, plan: Plan, step: str) -> dict[str, tuple[int, ...]]:
        """Of SOURCE, or for a plan that does not convert frames, of FRAME or SMALL."""
        if step == SOURCE:
            full = 1, 1, self.height, self.width
            less = 1, 1, self.height >> self.subsampling_h, self.width >> self.subsampling_w
            return dict(zip(PLANES, (full, less, less, full), strict=True)) | FACTS
        multiple, halvings = plan.size_multiple << plan.halvings, plan.halvings if step == SMALL else 0
        height, width = ((side + -side % multiple) >> halvings for side in (self.height, self.width))
        down, across = (self.subsampling_h, self.subsampling_w) if self.planes > 1 else (1, 1)
        return {
            "luma": (1, 1, height, width),
            "chroma": (1, 2, height >> down, width >> across),
            "matrix": (1, 2, 3, 3),
        }
