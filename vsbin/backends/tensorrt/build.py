"""Builds TensorRT engines with Polygraphy. With TensorRT-RTX this needs no GPU."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from polygraphy import config
from polygraphy.exception import PolygraphyException
from polygraphy.logger import G_LOGGER

from vsbin.errors import Refusal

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
    try:
        builder, network, _ = parsed = polygraphy_trt.network_from_onnx_bytes(onnx, strongly_typed=True)
        return bytes(polygraphy_trt.engine_bytes_from_network(parsed, settings(builder, network, for_this_gpu)))
    except PolygraphyException as error:
        cause = str(error).partition("\n")[0]
        raise Refusal(f'TensorRT could not build an engine ({cause}); use backend="cuda"') from None


def settings(builder: Any, network: Any, for_this_gpu: bool) -> Any:
    if not IS_RTX:
        return polygraphy_trt.create_config(builder, network, tf32=False)
    made = import_module("polygraphy.backend.tensorrt_rtx").create_config_rtx(builder, network, use_gpu=for_this_gpu)
    # It is on by default, and would round fp32 convolutions to 10 bits.
    made.clear_flag(trt.BuilderFlag.TF32)
    return made
