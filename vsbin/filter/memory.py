"""Findings about single frames, kept for the frames played last."""

from collections.abc import Callable

REMEMBERED = 512


def remembered[T](memory: dict[int, T], index: int, find: Callable[[], T]) -> T:
    if index not in memory:
        if len(memory) == REMEMBERED:
            del memory[next(iter(memory))]
        memory[index] = find()
    return memory[index]
