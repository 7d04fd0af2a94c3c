"""A stand-in for a tensor, which has only a shape and records what is done to it as ONNX nodes."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

# A tuple becomes a constant of integers, and None leaves an optional input out.
type Operand = Symbol | tuple[int, ...] | None
# By the name of a torch function, a tensor's method or a `replaceable` function.
type Rules = Mapping[str, Callable[..., Any]]


def _operator(name: str, *, is_reflected: bool = False) -> Callable[..., "Symbol"]:
    def apply(self: "Symbol", *others: Any) -> "Symbol":
        return self.recording.apply(name, *((*others, self) if is_reflected else (self, *others)))

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class Symbol:
    recording: "Recording"
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    op: str  # one of ONNX's, or "Input"
    inputs: tuple[Operand, ...]
    attributes: Mapping[str, Any]

    # Of the constants that are made to go with it.
    device = torch.device("cpu")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Symbol":
        return self.transpose(0, 1)

    @property
    def source(self) -> "Symbol":
        assert isinstance(self.inputs[0], Symbol)
        return self.inputs[0]

    def then(
        self, op: str, *operands: Operand, shape: Sequence[int] | None = None, dtype: Any = None, **attributes: Any
    ) -> "Symbol":
        """A node whose first input is this one. It keeps the shape and type unless they are given."""
        shape = self.shape if shape is None else shape
        return self.recording.node(op, (self, *operands), shape, dtype or self.dtype, **attributes)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self.recording.rules:
            raise AttributeError(f"the export has no rule for Tensor.{name}")
        return partial(self.recording.apply, name, self)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Sequence[Any] = (), keywords: Mapping[str, Any] | None = None
    ) -> Any:
        recording = next(symbols_among(arguments)).recording
        name, keywords = function.__name__.strip("_"), keywords or {}
        if name not in recording.rules and hasattr(function, "__wrapped__"):
            return function.__wrapped__(*arguments, **keywords)
        return recording.apply(name, *arguments, **keywords)

    def __bool__(self) -> bool:
        raise TypeError("a step cannot branch on a tensor's value; let its plan branch")

    __add__, __radd__ = _operator("add"), _operator("add")
    __mul__, __rmul__ = _operator("mul"), _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", is_reflected=True)
    __pow__, __matmul__, __neg__, __getitem__ = map(_operator, ("pow", "matmul", "neg", "getitem"))
    __lt__, __le__, __gt__, __ge__, __eq__ = map(_operator, ("lt", "le", "gt", "ge", "eq"))  # type: ignore[assignment]


def symbols_among(arguments: Sequence[Any]) -> Iterator[Symbol]:
    flat = (item for given in arguments for item in (given if isinstance(given, list | tuple) else [given]))
    return (item for item in flat if isinstance(item, Symbol))


class Recording:
    """What is computed twice is recorded once."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._nodes: dict[Hashable, Symbol] = {}

    def apply(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if name not in self.rules:
            raise NotImplementedError(f"the export has no rule for torch's {name}")
        return self.rules[name](*arguments, **keywords)

    def input(self, name: str, shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Symbol:
        return Symbol(self, name, tuple(shape), dtype, "Input", (), {})

    def constant(self, values: Tensor) -> Symbol:
        raw = values.detach().flatten().contiguous().view(torch.uint8).numpy().tobytes()
        return self.node("Constant", (), values.shape, values.dtype, raw=raw)

    def node(
        self, op: str, inputs: Sequence[Operand], shape: Sequence[int], dtype: torch.dtype, **attributes: Any
    ) -> Symbol:
        names = (operand.name if isinstance(operand, Symbol) else operand for operand in inputs)
        key = (op, tuple(names), tuple(shape), dtype, tuple(attributes.items()))
        if key not in self._nodes:
            name = f"{op}_{len(self._nodes)}"
            self._nodes[key] = Symbol(self, name, tuple(shape), dtype, op, tuple(inputs), attributes)
        return self._nodes[key]
