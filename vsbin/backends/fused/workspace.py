"""Lays buffers out in one block of memory. Those that are never in use at once may overlap."""

from bisect import insort
from collections.abc import Iterable

from vsbin.backends.fused.planes import Buffer

CACHE_LINE = 64


def laid_out(moments: Iterable[Iterable[Buffer]]) -> dict[Buffer, int]:
    """Each buffer's offset, from the buffers that are read or written at each moment."""
    spans: dict[Buffer, tuple[int, int]] = {}
    for moment, buffers in enumerate(moments):
        for buffer in buffers:
            spans[buffer] = spans.get(buffer, (moment,))[0], moment

    offsets = {}
    taken: list[tuple[int, int, int]] = []
    for buffer, (first, last) in spans.items():
        # An odd count of lines keeps planes that are read side by side out of each other's cache sets.
        length, offset = (buffer.nbytes // CACHE_LINE + 1 | 1) * CACHE_LINE, 0
        taken = [block for block in taken if block[2] >= first]
        for start, end, _ in taken:
            if offset + length <= start:
                break
            offset = end
        insort(taken, (offset, offset + length, last))
        offsets[buffer] = offset
    return offsets
