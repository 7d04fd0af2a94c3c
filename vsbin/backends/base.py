"""The one interface over all runtimes."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.graph import Layout
from vsbin.models.catalogue import Model
from vsbin.stream.plan import Plan

Array = NDArray[np.float32]
# Waits for a download to end, and gives its planes.
Fetch = Callable[[], Sequence[NDArray[Any]]]


def say_on_stderr(message: str) -> None:
    print(f"vsbin: {message}", file=sys.stderr)


@dataclass(frozen=True)
class Setup:
    model: Model
    precision: str = "auto"
    device: int = 0
    # Tells the user one line. It is called only from the thread that called the back end.
    say: Callable[[str], None] = say_on_stderr


class Backend[Buffer](ABC):
    """Runs one model's steps. A buffer lives where the steps run. Theirs are fp32, (1, channels, height, width).

    One instance serves one clip, from one thread at a time. A `Fetch` may be called from any.
    """

    precision: str  # "fp32", "fp16" or "bf16"
    # Names the library, its version and the hardware.
    runtime: str

    def prepare(self, plan: Plan, layout: Layout) -> None:  # noqa: B027
        """Says what will be run, so that the first run can load it all. It does no work itself."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Buffer:
        """Keeps the array's type. A step takes any type, as fp32."""

    def narrowed(self, buffer: Buffer, kind: np.dtype[Any]) -> Buffer:
        """In a type that holds its values, if that makes its download quicker."""
        return buffer

    @abstractmethod
    def download(self, buffers: Sequence[Buffer]) -> Fetch: ...

    @abstractmethod
    def run(self, step: str, inputs: Mapping[str, Buffer]) -> Mapping[str, Buffer]:
        """Inputs go by their tap's name. Gives buffers that no later run overwrites, since the stream keeps them."""

    def constant(self, value: float) -> Buffer:
        return self.upload(np.full((1, 1, 1, 1), value, np.float32))

    def number(self, buffer: Buffer) -> float:
        return self.start_number(buffer)()

    def start_number(self, buffer: Buffer) -> Callable[[], float]:
        """Reading it later waits only for the work that is queued now."""
        fetch = self.download([buffer])
        return lambda: float(fetch()[0].item())

    def kernels(self) -> Mapping[str, int]:
        """How many each loaded step runs, where the runtime tells."""
        return {}

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)
