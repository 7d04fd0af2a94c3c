"""Records a step's launches as one CUDA graph, or else leaves them plain."""

import threading
from collections.abc import Callable
from functools import cache

import torch

from vsbin.errors import Refusal

# One thread at a time builds, loads or captures. Each of these may wait for the whole GPU, which spoils a capture.
setting_up = threading.RLock()


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """torch deals out 32 streams of each priority in turn. At the usual one, this might be another clip's."""
    return torch.cuda.Stream(device, priority=-1)


def captured(
    launch: Callable[[int], None], can_capture: Callable[[int], bool], device: torch.device
) -> torch.cuda.CUDAGraph | None:
    """A CUDA graph of what `launch` queues on a stream, or None if that cannot be captured."""
    stream, graph = _capture_stream(device), torch.cuda.CUDAGraph()
    with setting_up:
        # TensorRT finishes setting up in its first run, which therefore cannot be captured.
        launch_aside(launch, stream)
        if not can_capture(stream.cuda_stream):
            return None
        try:
            # torch.cuda.graph would wait for the whole GPU, and after a failure leave its stream the current one.
            with torch.cuda.stream(stream):
                # The default mode would fail any other thread that used CUDA meanwhile.
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    launch(stream.cuda_stream)
                finally:
                    graph.capture_end()
        except (RuntimeError, Refusal):
            return None
    return graph


def launch_aside(launch: Callable[[int], None], stream: torch.cuda.Stream) -> None:
    """In the current stream's order. That is CUDA's default stream, on which TensorRT would wait for the whole GPU."""
    current = torch.cuda.current_stream(stream.device)
    stream.wait_stream(current)
    launch(stream.cuda_stream)
    current.wait_stream(stream)
