"""Gathers planes into kernels. A kernel makes planes of one size in one pass, and stores only what others read."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from vsbin.backends.fused.planes import Node, Size
from vsbin.backends.fused.program import Op


@dataclass(eq=False)
class Kernel:
    size: Size
    nodes: list[Node] = field(default_factory=list)


def is_cheap(node: Node) -> bool:
    """Whether making it again in each kernel costs less than storing it."""
    is_enlarged = (
        node.op is Op.RESIZE and node.source is not None and math.prod(node.source.size) < math.prod(node.size)
    )
    return is_enlarged or node.op in (Op.SHIFT, Op.BROADCAST, Op.FILL, Op.LATTICE)


class Fusion:
    def __init__(self) -> None:
        self.homes: dict[Node, Kernel] = {}
        # What a later kernel reads.
        self.kept: set[Node] = set()

    def waves(self, wanted: Iterable[Node]) -> list[list[Kernel]]:
        """The kernels that make these nodes, after those of earlier calls. Those of one wave can run side by side.

        Each plane is made as late as it can be, which is mostly in the very kernel that reads it.
        """
        depths: dict[Node, int] = {}
        waiting: list[tuple[int, Node]] = []

        def want(node: Node, depth: int) -> None:
            if node.op is not None and node not in self.homes:
                if node not in depths:
                    heapq.heappush(waiting, (-node.serial, node))
                depths[node] = max(depths.get(node, 0), depth)

        for node in wanted:
            want(node, 0)
        kernels: dict[tuple[int, Size], Kernel] = {}
        while waiting:
            node = heapq.heappop(waiting)[1]
            depth = depths[node]
            self.homes[node] = kernel = kernels.setdefault((depth, node.size), Kernel(node.size))
            kernel.nodes.append(node)
            sources = [node.source]
            for operand in node.operands:
                if is_cheap(operand):
                    sources.append(operand.source)
                else:
                    want(operand, depth)
            for source in filter(None, sources):
                self.kept.add(source)
                want(source, depth + 1)

        for node in depths:
            elsewhere = (operand for operand in node.operands if self.homes.get(operand) is not self.homes[node])
            self.kept.update(operand for operand in elsewhere if not is_cheap(operand))
        order = sorted({depth for depth, _ in kernels}, reverse=True)
        return [[kernel for (depth, _), kernel in kernels.items() if depth == wave] for wave in order]
