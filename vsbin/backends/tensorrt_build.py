"""Builds TensorRT engines with Polygraphy. With TensorRT-RTX this needs no GPU."""

from importlib import import_module
from importlib.util import find_spec

from polygraphy import config
from polygraphy.logger import G_LOGGER

IS_RTX = find_spec("tensorrt") is None

# Polygraphy reads this once, when its TensorRT modules are first imported.
config.USE_TENSORRT_RTX = IS_RTX
# By default it logs to stdout, and so does TensorRT. Stdout carries the video.
G_LOGGER.use_python_logging_system = True
G_LOGGER.colors = False

trt = import_module("tensorrt_rtx" if IS_RTX else "tensorrt")
polygraphy_trt = import_module("polygraphy.backend.trt")


def build_engine(onnx: bytes, *, for_this_gpu: bool) -> bytes:
    """`for_this_gpu=False` asks TensorRT-RTX for an engine that suits every card it knows."""
    network = polygraphy_trt.network_from_onnx_bytes(onnx, strongly_typed=True)
    if IS_RTX:
        settings = import_module("polygraphy.backend.tensorrt_rtx").CreateConfigRTX(use_gpu=for_this_gpu)
    else:
        settings = polygraphy_trt.CreateConfig()
    return bytes(polygraphy_trt.engine_bytes_from_network(network, settings))
