"""Stands in for an NVIDIA card and TensorRT's runtime, so that the tensorrt back end runs whole with neither.

TensorRT's own parser reads each ONNX file, and ONNX Runtime executes it on the CPU through the addresses that were
bound. Work is done as it is queued, so a missing wait between two streams does not show.
"""

import itertools
import threading
import weakref
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import torch

from vsbin.backends import choose, tensor_backend
from vsbin.backends.tensorrt import backend
from vsbin.backends.tensorrt.build import polygraphy_trt, trt
from vsbin.backends.webgpu.provider import ort

STREAMS_IN_A_POOL = 32


def with_only_methods_of(real):
    """So that the product cannot come to rely on something that the library lacks."""

    def checked(stand_in):
        assert {name for name in vars(stand_in) if not name.startswith("_")} <= set(dir(real))
        return stand_in

    return checked


class Card:
    """It is GPU 1 of two. Its memory is the host's."""

    def __init__(self):
        self.thread = threading.local()
        self.turns = {priority: itertools.count() for priority in (0, -1)}
        # By stream, the launches so far and the thread that is capturing them.
        self.captures, self.captured_on = {}, set()
        self.spoils_captures = False
        # By address, each tensor whose address was asked for.
        self.memory = weakref.WeakValueDictionary()
        self.busy = set()
        self.contexts, self.compilations, self.replays = weakref.WeakSet(), 0, 0

    def use(self, stream):
        """The launches that this stream is capturing, if it is."""
        launches, thread = self.captures.get(stream, (None, threading.get_ident()))
        assert thread == threading.get_ident(), "another thread is capturing this stream"
        return launches


card = Card()


@with_only_methods_of(torch.cuda.Stream)
class Stream:
    def __init__(self, device=None, priority=0, *, is_default=False):
        self.device = torch.device("cpu")
        self.cuda_stream = 0 if is_default else 1 + next(card.turns[priority]) % STREAMS_IN_A_POOL - 100 * priority

    def wait_stream(self, other):
        assert card.use(self.cuda_stream) is card.use(other.cuda_stream) is None

    def synchronize(self):
        assert card.use(self.cuda_stream) is None


DEFAULT_STREAM = Stream(is_default=True)


def current_stream(device=None):
    return getattr(card.thread, "stream", DEFAULT_STREAM)


@contextmanager
def selecting(**settings):
    before = dict(vars(card.thread))
    vars(card.thread).update(settings)
    try:
        yield
    finally:
        vars(card.thread).clear()
        vars(card.thread).update(before)


def on_stream(stream):
    assert hasattr(card.thread, "is_on_card"), "leaving this stream would open GPU 0"
    card.use(stream.cuda_stream)
    return selecting(stream=stream)


def synchronize(device=None):
    raise AssertionError("a wait for the whole GPU spoils any other thread's capture")


@with_only_methods_of(torch.cuda.CUDAGraph)
class CUDAGraph:
    def capture_begin(self, capture_error_mode):
        assert capture_error_mode == "thread_local"
        assert current_stream() is not DEFAULT_STREAM
        assert not card.captures, "torch captures one graph at a time"
        card.captured_on.add(current_stream().cuda_stream)
        card.captures[current_stream().cuda_stream] = [], threading.get_ident()

    def capture_end(self):
        launches, _ = card.captures.pop(current_stream().cuda_stream)
        if card.spoils_captures:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        self._launches = launches

    def replay(self):
        card.replays += 1
        assert all(launch() for launch in self._launches), "an illegal memory access"


@with_only_methods_of(trt.Runtime)
class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, onnx):
        return Engine(onnx)


@with_only_methods_of(trt.ICudaEngine)
class Engine:
    def __init__(self, onnx):
        _, network, _ = polygraphy_trt.network_from_onnx_bytes(onnx, strongly_typed=True)
        inputs = [network.get_input(index) for index in range(network.num_inputs)]
        outputs = [network.get_output(index) for index in range(network.num_outputs)]
        # TensorRT promises no order.
        self._ports = {
            port.name: SimpleNamespace(shape=tuple(port.shape), dtype=port.dtype, is_input=port.is_network_input)
            for port in sorted(inputs + outputs, key=lambda port: port.name[::-1])
        }
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.graph_optimization_level = 1, ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = ort.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        self._workspace_size = len(onnx)

    num_io_tensors = property(lambda self: len(self._ports))
    device_memory_size_v2 = property(lambda self: self._workspace_size)

    def get_tensor_name(self, index):
        return list(self._ports)[index]

    def get_tensor_mode(self, name):
        return trt.TensorIOMode.INPUT if self._ports[name].is_input else trt.TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return trt.Dims(self._ports[name].shape)

    def get_tensor_dtype(self, name):
        return self._ports[name].dtype

    def create_runtime_config(self):
        return Settings()

    def create_execution_context(self, settings):
        if not (settings._kernels and settings._kernels._are_compiled):
            card.compilations += 1
        if settings._kernels:
            settings._kernels._are_compiled = True
        card.contexts.add(context := Context(self, settings._is_user_managed))
        return context


@with_only_methods_of(trt.IRuntimeConfig)
class Settings:
    _kernels, _is_user_managed = None, False

    def set_execution_context_allocation_strategy(self, strategy):
        self._is_user_managed = strategy == trt.ExecutionContextAllocationStrategy.USER_MANAGED

    def create_runtime_cache(self):
        return Kernels()

    def set_runtime_cache(self, kernels):
        self._kernels = kernels


@with_only_methods_of(trt.IRuntimeCache)
class Kernels:
    _are_compiled = False

    def serialize(self):
        return b"compiled" if self._are_compiled else b"empty"

    def deserialize(self, stored):
        self._are_compiled = stored == b"compiled"
        return True


@with_only_methods_of(trt.IExecutionContext)
class Context:
    def __init__(self, engine, is_user_managed):
        self._engine, self._addresses, self._has_run = engine, {}, False
        self._needs_workspace, self._workspace = is_user_managed, None

    def set_device_memory(self, address, size):
        self._workspace = address if size >= self._engine.device_memory_size_v2 else None

    def set_tensor_address(self, name, address):
        if name in self._engine._ports:
            self._addresses[name] = address
        return name in self._engine._ports

    def is_stream_capturable(self, stream):
        return True

    def execute_async_v3(self, stream):
        assert stream != DEFAULT_STREAM.cuda_stream, "TensorRT would wait for the whole GPU"
        if self._addresses.keys() != self._engine._ports.keys() or (self._needs_workspace and not self._workspace):
            return False
        # A capture holds the addresses as they are now, and keeps nothing alive.
        engine, addresses, workspace = weakref.proxy(self._engine), dict(self._addresses), self._workspace
        if (launches := card.use(stream)) is None:
            self._has_run = True
            return execute(engine, addresses, workspace)
        launches.append(lambda: execute(engine, addresses, workspace))
        return self._has_run


def execute(engine, addresses, workspace):
    """False unless each address still holds a tensor of its port's type and shape."""
    if not all(address in card.memory for address in (*addresses.values(), *filter(None, [workspace]))):
        return False
    arrays, ports = {name: card.memory[address].numpy() for name, address in addresses.items()}, engine._ports
    if any((arrays[name].shape, arrays[name].dtype) != (p.shape, trt.nptype(p.dtype)) for name, p in ports.items()):
        return False
    assert workspace not in card.busy, "two engines are using one workspace"
    card.busy.add(workspace)
    outputs = [name for name, port in ports.items() if not port.is_input]
    results = engine._session.run(outputs, {name: arrays[name] for name, port in ports.items() if port.is_input})
    for name, result in zip(outputs, results, strict=True):
        np.copyto(arrays[name], result, casting="no")
    card.busy.remove(workspace)
    return True


def install(patch):
    """`patch` is a pytest.MonkeyPatch. Gives the card."""
    patch.setitem(globals(), "card", Card())
    start, data_ptr, empty = tensor_backend.TensorBackend.__init__, torch.Tensor.data_ptr, torch.empty

    def start_on_the_host(self, device):
        start(self, device)
        self.device = torch.device("cpu")

    def noted_address(tensor):
        card.memory[data_ptr(tensor)] = tensor
        return data_ptr(tensor)

    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "get_device_capability": lambda device: (8, 9),
        "device": lambda device: selecting(is_on_card=True),
        "Stream": Stream,
        "Event": torch.cpu.Event,
        "CUDAGraph": CUDAGraph,
        "stream": on_stream,
        "current_stream": current_stream,
        "default_stream": lambda device: DEFAULT_STREAM,
        "synchronize": synchronize,
    }
    for name, stand_in in cuda.items():
        patch.setattr(torch.cuda, name, stand_in)
    patch.setattr(torch, "empty", lambda *sides, pin_memory=False, **options: empty(*sides, **options))
    patch.setattr(torch.Tensor, "data_ptr", noted_address)
    patch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: None)
    patch.setattr(tensor_backend.TensorBackend, "__init__", start_on_the_host)
    patch.setattr(tensor_backend.TensorBackend, "hardware", "a stand-in")
    patch.setattr(choose, "driver_version", lambda: 13000)
    patch.setattr(choose, "has_card", lambda: True)
    patch.setattr(backend, "build_engine", lambda onnx, *_: onnx)
    patch.setattr(backend, "_loader", Runtime)
    return card
