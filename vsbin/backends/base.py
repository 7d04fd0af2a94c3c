"""The one interface over all runtimes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


class Backend[Buffer](ABC):
    """Runs one model's steps. A buffer is fp32, (1, channels, height, width), and lives where the steps run.

    One instance serves one clip, from one thread at a time.
    """

    @abstractmethod
    def upload(self, array: Array) -> Buffer: ...

    @abstractmethod
    def download(self, buffer: Buffer) -> Array: ...

    @abstractmethod
    def run(self, step: str, inputs: Sequence[Buffer]) -> Sequence[Buffer]:
        """Gives buffers that no later run overwrites, since the stream keeps them."""

    def constant(self, value: float) -> Buffer:
        return self.upload(np.full((1, 1, 1, 1), value, np.float32))
