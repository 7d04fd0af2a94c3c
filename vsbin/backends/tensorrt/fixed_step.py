"""A step that reads and writes fixed addresses, which lets a GPU replay it as one CUDA graph."""

import threading
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

# torch captures one CUDA graph at a time, and a script may hold several instances.
_capturing = threading.Lock()


class FixedStep:
    def __init__(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], launch: Callable[[], None]) -> None:
        """`inputs` lacks those that the step ignores. `launch` queues it on the current stream."""
        self._inputs, self._outputs = inputs, outputs
        # A graph holds only addresses, so what `launch` refers to must be kept alive too.
        self._launch = launch
        device = next(iter(outputs.values())).device
        self._replay = _captured(launch, device) if device.type == "cuda" else launch

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        for name, fixed in self._inputs.items():
            fixed.copy_(inputs[name])
        self._replay()
        return {name: output.clone() for name, output in self._outputs.items()}


def _captured(launch: Callable[[], None], device: torch.device) -> Callable[[], None]:
    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    # TensorRT finishes setting up in its first run, which therefore cannot be captured.
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        launch()
    # The default mode would fail any other thread that used CUDA meanwhile.
    with _capturing, torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        launch()
    return graph.replay
