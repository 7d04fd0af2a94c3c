"""The reference: runs the network as it is written."""

from collections.abc import Mapping

import torch
from torch import Tensor

from vsbin.backends.sharing import shared
from vsbin.backends.tensor_backend import TensorBackend
from vsbin.models.catalogue import Model
from vsbin.models.operators.constants import Constants, keeping_constants


class TorchBackend(TensorBackend):
    def __init__(self, model: Model, precision: str, device: str) -> None:
        super().__init__(device)
        self._constants: Constants = {}
        self.precision, self.runtime = precision, f"torch {torch.__version__}"
        self._network = shared(
            ("torch", model.digest, precision, device), lambda: model.build().for_inference(precision).to(device)
        )
        self._steps = self._network.steps()

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        with torch.inference_mode(), keeping_constants(self._constants):
            return self._steps[step]({name: buffer.float() for name, buffer in inputs.items()})
