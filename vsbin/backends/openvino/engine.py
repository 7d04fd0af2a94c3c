"""One step on the CPU: our fused kernels and OpenVINO's networks, in turn."""

import io
import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vsbin.backends.fused.recipe import Recipe
from vsbin.backends.openvino.forms import use_winograd
from vsbin.backends.openvino.runtime import LANES, SETTINGS, core
from vsbin.backends.openvino.winograd import detach, operators_made


def for_this_processor(recipe: Recipe) -> Recipe:
    """With its ONNX networks compiled. A step that has none of our kernels stays wholly OpenVINO's."""
    has_winograd = LANES >= 8 and any(len(stage.tasks) for stage in recipe.stages)

    def compiled(network: bytes) -> bytes:
        model, stored = core.read_model(network), io.BytesIO()
        with operators_made() as operators:
            if has_winograd:
                use_winograd(model)
            core.compile_model(model, "CPU", SETTINGS).export_model(stored)
        detach(operators)
        return stored.getvalue()

    stages = [stage._replace(network=stage.network and compiled(stage.network)) for stage in recipe.stages]
    return replace(recipe, stages=stages)


class Engine:
    """Clips may share one."""

    def __init__(self, recipe: Recipe) -> None:
        with operators_made() as operators:
            self.networks = {
                number: core.import_model(io.BytesIO(stage.network), "CPU", SETTINGS)
                for number, stage in enumerate(recipe.stages)
                if stage.network
            }
        weakref.finalize(self, detach, operators).atexit = False
        self.recipe = replace(recipe, stages=[stage._replace(network=b"") for stage in recipe.stages])

    def kernels(self) -> int:
        ours = sum(len(set(stage.tasks["first_instruction"])) for stage in self.recipe.stages)
        nodes = (node for network in self.networks.values() for node in network.get_runtime_model().get_ops())
        return ours + sum(map(_is_kernel, nodes))

    def free_memory(self) -> None:
        for network in self.networks.values():
            # OpenVINO refuses while another clip is running the network, and then that clip still needs the memory.
            with suppress(RuntimeError):
                network.release_memory()


def _is_kernel(node: Any) -> bool:
    """Inputs, constants and nodes that only rename memory run nothing."""
    kind, method = (node.get_rt_info()[key].astype(str) for key in ("layerType", "primitiveType"))
    is_view = kind in ("Concatenation", "Split") and method.startswith("unknown")
    is_constant = all(port.get_node().get_rt_info()["layerType"].astype(str) == "Const" for port in node.input_values())
    return not (is_view or is_constant or kind in ("Reshape", "Output") or node.get_friendly_name().endswith("_fake"))
