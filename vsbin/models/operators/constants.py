"""Fixed tensors, such as filter kernels and sampling grids. Copying one to a GPU waits for the card's whole queue."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Concatenate

import torch
from torch import Tensor

type Constants = dict[Hashable, Tensor]

_kept: ContextVar[Constants] = ContextVar("constants")


@contextmanager
def keeping_constants(store: Constants) -> Iterator[None]:
    """Within it, each constant is made once and kept in `store`. Outside, it is made at every use."""
    token = _kept.set(store)
    try:
        yield
    finally:
        _kept.reset(token)


def constant[**Key](build: Callable[Key, Any]) -> Callable[Concatenate[Tensor, Key], Tensor]:
    """Gives a function of hashable arguments a first argument: the tensor whose type and device its values take."""

    def made(like: Tensor, /, *arguments: Key.args, **keywords: Key.kwargs) -> Tensor:
        store, key = _kept.get({}), (build, like.dtype, like.device, arguments, tuple(keywords.items()))
        if key not in store:
            store[key] = torch.as_tensor(build(*arguments, **keywords), dtype=like.dtype).to(like.device)
        return store[key]

    return made


@constant
def per_channel(*numbers: float) -> Tensor:
    """As (channels, 1, 1)."""
    return torch.tensor(numbers, dtype=torch.float64).view(-1, 1, 1)
