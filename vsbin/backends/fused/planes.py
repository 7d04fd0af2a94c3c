"""Single planes as expressions. A tensor is an array of them, so moving channels about costs nothing at run time."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vsbin.backends.fused.program import Op

type Size = tuple[int, int]

FLOAT_BYTES = 4


@dataclass(eq=False)
class Buffer:
    """It lies in the workspace, unless it is named as one of the step's inputs or outputs."""

    nbytes: int
    name: str = ""


class Place(NamedTuple):
    buffer: Buffer
    offset: int = 0


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """A plane that one instruction makes. With no `op`, it lies at `place` already."""

    serial: int  # above that of all it reads
    op: Op | None
    size: Size
    operands: tuple["Node", ...]  # read at the same pixel, so from registers
    source: "Node | None"  # read anywhere, so from memory
    counts: tuple[int, ...]
    numbers: tuple[float, ...]
    place: Place | None


class Nodes:
    """What is computed twice is made once."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Node] = {}

    def __iter__(self) -> Iterator[Node]:
        return iter(self._made.values())

    def make(
        self,
        op: Op | None,
        size: Size,
        operands: tuple[Node, ...] = (),
        source: Node | None = None,
        counts: tuple[int, ...] = (),
        numbers: tuple[float, ...] = (),
        place: Place | None = None,
    ) -> "Plane":
        key = op, size, operands, source, counts, numbers, place
        if not (node := self._made.get(key)):
            node = self._made[key] = Node(len(self._made), *key)
        return Plane(self, node)


@dataclass(eq=False, slots=True, repr=False)
class Plane:
    """A node, scaled and offset. Instructions apply both as they read it, so constants take none of their own."""

    nodes: Nodes
    node: Node
    scale: float = 1
    offset: float = 0

    @property
    def size(self) -> Size:
        return self.node.size

    def __add__(self, other: "Plane | float") -> "Plane":
        if not isinstance(other, Plane):
            return Plane(self.nodes, self.node, self.scale, self.offset + other)
        offset = self.offset + other.offset
        if not self.scale or not other.scale:
            return Plane(self.nodes, (self if self.scale else other).node, self.scale + other.scale, offset)
        # A common factor stays outside, so that equal values cancel exactly.
        factor = self.scale if abs(self.scale) == abs(other.scale) else 1
        numbers = self.scale / factor, 0, other.scale / factor
        node = self.nodes.make(Op.ADD, self.size, (self.node, other.node), numbers=numbers).node
        return Plane(self.nodes, node, factor, offset)

    def __mul__(self, other: "Plane | float") -> "Plane":
        if isinstance(other, Plane):
            return self.paired(Op.MULTIPLY, other)
        return Plane(self.nodes, self.node, self.scale * other, self.offset * other)

    def __truediv__(self, other: "Plane | float") -> "Plane":
        return self.paired(Op.DIVIDE, other) if isinstance(other, Plane) else self * (1 / other)

    def __rtruediv__(self, other: float) -> "Plane":
        return (self * 0 + other) / self

    def __neg__(self) -> "Plane":
        return self * -1

    def __sub__(self, other: "Plane | float") -> "Plane":
        return self + -other

    def __rsub__(self, other: float) -> "Plane":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def paired(self, op: Op, other: "Plane") -> "Plane":
        numbers = self.scale, self.offset, other.scale, other.offset
        return self.nodes.make(op, self.size, (self.node, other.node), numbers=numbers)

    def mapped(self, op: Op, *numbers: float) -> "Plane":
        return self.nodes.make(op, self.size, (self.node,), numbers=(self.scale, self.offset, *numbers))

    def clamped(self, low: float = -math.inf, high: float = math.inf) -> "Plane":
        return self.mapped(Op.CLAMP, low, high)

    def computed(self) -> Node:
        """With its scale and offset applied."""
        return self.node if (self.scale, self.offset) == (1, 0) else self.clamped().node

    def filtered(
        self,
        op: Op,
        size: Size,
        counts: tuple[int, ...] = (),
        numbers: tuple[float, ...] = (),
        operands: tuple[Node, ...] = (),
    ) -> "Plane":
        """For an op whose weights add up to 1, so that the scale and offset can wait."""
        if self.node.op is Op.FILL:
            node = self.nodes.make(Op.FILL, size, numbers=self.node.numbers).node
        else:
            node = self.nodes.make(op, size, operands, self.node, counts, numbers).node
        return Plane(self.nodes, node, self.scale, self.offset)

    def stored(self, place: Place) -> Node:
        return self.nodes.make(Op.STORE, self.size, (self.node,), numbers=(self.scale, self.offset), place=place).node
