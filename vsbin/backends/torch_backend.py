"""The reference: runs the network as it is written, on the CPU or on CUDA."""

from collections.abc import Mapping
from contextlib import nullcontext

import torch
from torch import Tensor

from vsbin.backends.tensor_backend import TensorBackend
from vsbin.models.catalogue import Model
from vsbin.models.sampling import sharing_grids


class TorchBackend(TensorBackend):
    def __init__(self, model: Model, precision: str, device: str) -> None:
        super().__init__(device)
        self._steps = model.build().for_inference(precision).to(device).steps()

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        # cuDNN's defaults round fp32 convolutions to 10 bits, and may pick kernels that vary from run to run.
        exact = (
            torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
            if self.device.type == "cuda"
            else nullcontext()
        )
        with torch.inference_mode(), sharing_grids(), exact:
            return self._steps[step](inputs)
