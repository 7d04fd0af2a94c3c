"""Buffers as torch tensors. On a GPU, uploads, computing and downloads each have a stream, and so overlap."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vsbin.backends.base import Backend, Fetch
from vsbin.backends.cuda_driver import driver_build


class TensorBackend(Backend[Tensor]):
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self._is_gpu = self.device.type == "cuda"
        # torch.cpu has the same streams and events, which do nothing.
        self._queues: Any = torch.cuda if self._is_gpu else torch.cpu
        self._uploads, self._downloads = (
            torch.cuda.Stream(device) if self._is_gpu else torch.cpu.Stream() for _ in range(2)
        )

    @property
    def hardware(self) -> str:
        if not self._is_gpu:
            return self.device.type
        card = torch.cuda.get_device_properties(self.device)
        return f"{card.name} {card.major}.{card.minor} driver {driver_build()}"

    @contextmanager
    def _on_stream(self, stream: Any) -> Iterator[None]:
        """Leaving a stream selects the GPU that was current before. On a new thread that would open GPU 0."""
        with torch.cuda.device(self.device) if self._is_gpu else nullcontext(), self._queues.stream(stream):
            yield

    def _on_host(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """torch reuses pinned memory only once the copies that use it have ended."""
        return torch.empty(shape, dtype=dtype, pin_memory=self._is_gpu)

    def upload(self, array: NDArray[Any]) -> Tensor:
        staged = self._on_host(array.shape, getattr(torch, array.dtype.name))
        np.copyto(staged.numpy(), array)
        computing = self._queues.current_stream(self.device)
        with self._on_stream(self._uploads):
            buffer = staged.to(self.device, non_blocking=True)
        computing.wait_stream(self._uploads)
        self._lend(buffer, computing)
        return buffer

    def narrowed(self, buffer: Tensor, kind: np.dtype[Any]) -> Tensor:
        return buffer.to(getattr(torch, kind.name))

    def download(self, buffers: Sequence[Tensor]) -> Fetch:
        self._downloads.wait_stream(self._queues.current_stream(self.device))
        with self._on_stream(self._downloads):
            copies = [self._on_host(buffer.shape, buffer.dtype).copy_(buffer, non_blocking=True) for buffer in buffers]
        ended = self._queues.Event()
        ended.record(self._downloads)
        for buffer in buffers:
            self._lend(buffer, self._downloads)

        def fetch() -> list[NDArray[Any]]:
            ended.synchronize()
            return [copy.numpy() for copy in copies]

        return fetch

    def _lend(self, buffer: Tensor, stream: Any) -> None:
        """Stops torch from reusing the buffer's memory while another stream still reads it."""
        if self._is_gpu:
            buffer.record_stream(stream)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, torch.OutOfMemoryError | MemoryError)
