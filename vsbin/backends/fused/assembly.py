"""Turns kernels into instructions, and their rows into tasks."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.fused.fusion import Fusion, Kernel, is_cheap
from vsbin.backends.fused.planes import FLOAT_BYTES, Buffer, Node, Place, Size
from vsbin.backends.fused.program import COUNTS, INSTRUCTION, NUMBERS, OPERANDS, TASK, Op

# In instructions times pixels: about a tenth of a millisecond.
TASK_WORK = 500_000


class Line(NamedTuple):
    """An instruction whose registers and memory have no numbers yet."""

    op: Op
    result: Node | None
    operands: tuple[Node, ...] = ()
    counts: tuple[int, ...] = ()
    numbers: tuple[float, ...] = ()
    place: Place | None = None
    size: Size = (0, 0)  # of the plane at `place`


class Listings:
    def __init__(self, fusion: Fusion) -> None:
        """`fusion` must have all its kernels, since the last may read what the first makes."""
        self._fusion = fusion
        self._places = {node: node.place or Place(Buffer(math.prod(node.size) * FLOAT_BYTES)) for node in fusion.kept}

    def of(self, kernel: Kernel) -> list[Line]:
        """Depth first, which keeps few registers in use."""
        readers = Counter(operand for node in kernel.nodes for operand in node.operands)
        waiting = [self._line(node, kernel, readers) for node in kernel.nodes if node in self._places or node.place]
        lines: list[Line] = []
        made: set[Node | None] = set()
        while waiting:
            line = waiting[-1]
            if unmade := [operand for operand in line.operands if operand not in made]:
                waiting.append(self._line(min(unmade, key=lambda node: node.serial), kernel, readers))
            elif (node := waiting.pop().result) is None or node not in made:
                lines.append(line)
                made.add(node)
                if node in self._places and self._fusion.homes.get(node) is kernel:
                    lines.append(Line(Op.STORE, None, (node,), (), (1, 0), self._places[node], node.size))
        return lines

    def _line(self, node: Node, kernel: Kernel, readers: Counter[Node]) -> Line:
        if node.op is None or not (self._fusion.homes.get(node) is kernel or is_cheap(node)):
            return Line(Op.SHIFT, node, place=self._places[node], size=node.size)
        if node.place:
            return Line(node.op, None, node.operands, node.counts, node.numbers, node.place, node.size)
        if node.source:
            place, size = self._places[node.source], node.source.size
            return Line(node.op, node, node.operands, node.counts, node.numbers, place, size)
        if node.op is Op.ADD:
            terms = list(zip(node.operands, node.numbers[::2], strict=True))
            for (term, factor), (other, scale) in (terms[::-1], terms):
                if term.op is Op.MULTIPLY and readers[term] == 1 and term not in self._places:
                    numbers = term.numbers[0] * factor, term.numbers[1] * factor, *term.numbers[2:], scale
                    return Line(Op.MULTIPLY_ADD, node, (*term.operands, other), numbers=numbers)
        return Line(node.op, node, node.operands, node.counts, node.numbers)


def assembled(
    waves: Sequence[Sequence[tuple[Size, list[Line]]]], locate: Callable[[Place], tuple[int, int]]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The tasks and the instructions. `locate` gives a buffer's number, and the offset in it."""
    tasks: list[tuple[int, ...]] = []
    instructions: list[tuple[Any, ...]] = []
    for wave in waves:
        waits_for = len(tasks)
        for (height, width), lines in wave:
            first, registers = len(instructions), 1
            for line, (result, operands) in zip(lines, _registers(lines), strict=True):
                buffer, offset = locate(line.place) if line.place else (0, 0)
                fields = _filled(operands, OPERANDS), _filled(line.counts, COUNTS), _filled(line.numbers, NUMBERS)
                instructions.append((offset, buffer, *line.size, line.op, result, *fields))
                registers = max(registers, result + 1)
            rows = math.ceil(TASK_WORK / (width * len(lines)))
            bands = ((top, min(top + rows, height)) for top in range(0, height, rows))
            tasks += [(waits_for, first, len(lines), registers, *band, width) for band in bands]
    return np.array(tasks, TASK), np.array(instructions, INSTRUCTION)


def _filled(values: tuple[float, ...], count: int) -> tuple[float, ...]:
    return values + (0,) * (count - len(values))


def _registers(lines: Sequence[Line]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Of each line's result and operands. The one freed last is used first, as it is still in the cache."""
    last_read = {operand: index for index, line in enumerate(lines) for operand in line.operands}
    held: dict[Node, int] = {}
    free: list[int] = []
    for index, line in enumerate(lines):
        operands = tuple(held[operand] for operand in line.operands)
        free += [held.pop(operand) for operand in dict.fromkeys(line.operands) if last_read[operand] == index]
        if line.result:
            held[line.result] = free.pop() if free else len(held)
        yield held[line.result] if line.result else 0, operands
