"""Findings about single frames, kept for the frames played last."""


class Recent[T](dict[int, T]):
    """For one writer at a time. The entry that was added first makes way for a new one."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def add(self, index: int, found: T) -> T:
        if len(self) >= self._size:
            del self[next(iter(self))]
        self[index] = found
        return found
