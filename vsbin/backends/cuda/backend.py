"""torch on an NVIDIA GPU."""

from collections.abc import Mapping

from torch import Tensor

from vsbin.backends.cuda.forms import CudaForms
from vsbin.backends.torch_backend import TorchBackend
from vsbin.models.catalogue import Model


class CudaBackend(TorchBackend):
    def __init__(self, model: Model, precision: str, device: str) -> None:
        super().__init__(model, precision, device)
        self.runtime += f" {self.hardware}"
        self._forms = CudaForms()

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        with self._forms:
            return super().run(step, inputs)
