"""What clips hold in common. It is made for the first, and freed with the last."""

import threading
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

_held: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_making = threading.Lock()


def shared[Thing](key: Hashable, make: Callable[[], Thing]) -> Thing:
    with _making:
        if (thing := _held.get(key)) is None:
            thing = _held[key] = make()
        return thing
