"""Counts the kernels that TensorRT runs for each source frame, and the bytes that they read and write, by step.

It needs TensorRT-RTX, and no GPU. A blurred pan is played on the CPU to see which engines run how often. Each is then
built for an Ada card in fp16, and the build's log lists its kernels.
"""

import argparse
import math
import re
from dataclasses import replace
from typing import NamedTuple

from vsbin.backends.graph import Graph
from vsbin.backends.tensorrt.build import in_either_form, settings, trt
from vsbin.benchmark.footage import panning_clip, panorama
from vsbin.benchmark.measure import LEAD, clip_length
from vsbin.benchmark.methods import Method
from vsbin.benchmark.watched import watching
from vsbin.cli.arguments import frame_size
from vsbin.errors import Refusal

ADA = (8, 9)
FRAMES = 2
KERNEL = re.compile(r"^Name: \S+, LayerType: (\w+), (.*?), TacticName", re.M)
TENSOR = re.compile(r"Dimensions: \[([\d,]*)\].*?Datatype: (\w+)")
# These only order the engine's streams.
NO_KERNELS = ("signal", "wait")
BYTES = {"Float": 4, "Int32": 4, "Int64": 8, "Half": 2, "BFloat16": 2, "Int8": 1, "UInt8": 1, "Bool": 1}


class Cost(NamedTuple):
    kernels: int
    traffic: int  # in bytes


class Log(trt.ILogger):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def log(self, severity: object, message: str) -> None:
        self.lines.append(message)


def build_log(onnx: bytes) -> str:
    builder = trt.Builder(log := Log())
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, made = trt.OnnxParser(network, log), settings(builder, [ADA])
    made.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    if not (parser.parse(onnx) and builder.build_serialized_network(network, made)):
        raise Refusal(f"TensorRT could not build an engine: {log.lines[-1]}")
    return "\n".join(log.lines)


def cost_in(log: str) -> Cost:
    """Each kernel counts its inputs, constants and outputs once, whole."""
    kernels = [tensors for kind, tensors in KERNEL.findall(log) if kind not in NO_KERNELS]
    tensors = (tensor for kernel in kernels for tensor in TENSOR.findall(kernel))
    sizes = (math.prod(map(int, re.findall(r"\d+", sides))) * BYTES[kind] for sides, kind in tensors)
    return Cost(len(kernels), sum(sizes))


def runs_a_frame(method: str, size: tuple[int, int]) -> dict[Graph, float]:
    length = clip_length(FRAMES)
    with watching() as watch:
        clip = Method(name=method, backend="openvino").applied_to(panning_clip(panorama(size, length), size, length))
        for n in range(2 * (LEAD + FRAMES)):
            if n == 2 * LEAD:
                watch.clear()
            clip.get_frame(n)
    return {replace(graph, precision="fp16"): runs / FRAMES for graph, runs in watch.runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", nargs="?", default="default", help="a model, rife or rife-half")
    parser.add_argument("--size", type=frame_size, default=(1920, 1080))
    options = parser.parse_args()

    def show(step: str, runs: float, kernels: float, traffic: float) -> None:
        print(f"{step:24}{runs:6.1f}{kernels:9.0f}{traffic / 1e9:7.2f}", flush=True)

    print(f"{'step':24}{'runs':>6}{'kernels':>9}{'GB':>7}")
    rows = []
    for graph, runs in runs_a_frame(options.method, options.size).items():
        kernels, traffic = cost_in(in_either_form(graph, build_log))
        rows.append((runs, runs * kernels, runs * traffic))
        show(graph.step, *rows[-1])
    show("all", *map(sum, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
