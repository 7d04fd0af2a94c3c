"""Builds TensorRT engines with Polygraphy. With TensorRT-RTX this needs no GPU."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from polygraphy import config
from polygraphy.exception import PolygraphyException
from polygraphy.logger import G_LOGGER

from vsbin.backends.cache import keep, recall
from vsbin.backends.export import export_onnx, recorded, step_of
from vsbin.backends.export.onnx_file import needed
from vsbin.backends.export.symbol import Symbol
from vsbin.backends.graph import Graph
from vsbin.backends.tensorrt.forms import CAUTIOUS_FORMS, FORMS
from vsbin.backends.tensorrt.library import usable_module
from vsbin.errors import Refusal

# A compute capability, such as (8, 9).
type Card = tuple[int, int]

# The compiler's time multiplies with each sampling in a chain that it might fuse, and soon comes to minutes.
LONGEST_FUSED_CHAIN = 3
CHAIN_ENDS = ("Conv", "AveragePool", "ReduceSum", "ReduceMean")

IS_RTX = usable_module() != "tensorrt"

# Polygraphy reads this once, when its TensorRT modules are first imported.
config.USE_TENSORRT_RTX = IS_RTX
# By default it logs to stdout, and so does TensorRT. Stdout carries the video.
G_LOGGER.use_python_logging_system = True
G_LOGGER.colors = False
# Below this it describes every build, and a script shows what any thread logs.
G_LOGGER.module_severity = G_LOGGER.WARNING

trt = import_module("tensorrt_rtx" if IS_RTX else "tensorrt")
polygraphy_trt = import_module("polygraphy.backend.trt")


def in_either_form[Built](graph: Graph, build: Callable[[bytes], Built]) -> Built:
    """`build` is given ONNX in the fast forms, unless those would take too long or it refuses them."""
    if longest_chain(graph) <= LONGEST_FUSED_CHAIN:
        with suppress(Refusal):
            return build(export_onnx(graph, FORMS))
    return build(export_onnx(graph, CAUTIOUS_FORMS))


def longest_chain(graph: Graph) -> int:
    """Of samplings that each read the one before, with only what can be fused in between."""
    lengths: dict[str, int] = {}
    for node in needed(recorded(step_of(graph), graph.shapes).values()):
        before = max((lengths[each.name] for each in node.inputs if isinstance(each, Symbol)), default=0)
        lengths[node.name] = 0 if node.op in CHAIN_ENDS else before + (node.op == "GridSample")
    return max(lengths.values())


def build_engine(onnx: bytes, cards: Sequence[Card] = (), runtime: str = "") -> bytes:
    """TensorRT-RTX builds for those of `cards` that it knows, or else for its own choice of them.

    Full TensorRT builds for the current GPU, by timing kernels on it. The timings are kept under `runtime`.
    """
    try:
        parsed = polygraphy_trt.network_from_onnx_bytes(onnx, strongly_typed=True)
        made = settings(parsed[0], cards)
        if not IS_RTX:
            timings = made.create_timing_cache(recall("timings", runtime) or b"")
            made.set_timing_cache(timings, ignore_mismatch=False)
        engine = bytes(polygraphy_trt.engine_bytes_from_network(parsed, made))
    except PolygraphyException as error:
        cause = str(error).partition("\n")[0]
        raise Refusal(f'TensorRT could not build an engine ({cause}); use backend="cuda"') from None
    if not IS_RTX:
        keep("timings", runtime, bytes(made.get_timing_cache().serialize()))
    return engine


def settings(builder: Any, cards: Sequence[Card]) -> Any:
    made = builder.create_builder_config()
    # It is on by default, and would round fp32 convolutions to 10 bits.
    made.clear_flag(trt.BuilderFlag.TF32)
    if IS_RTX:
        # Or a run may allocate, and then cannot be captured.
        made.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
        known = [target for card in cards if (target := getattr(trt.ComputeCapability, "SM{}{}".format(*card), None))]
        made.num_compute_capabilities = len(known)
        for index, target in enumerate(known):
            made.set_compute_capability(target, index)
    return made
