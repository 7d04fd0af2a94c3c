"""Recent results, within a budget of bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

# Small frames would take hours of video to fill the budget, and nobody steps back that far.
MOST_RESULTS = 1024


@dataclass(slots=True)
class Result[Value]:
    step: str
    frame: int
    values: Mapping[str, Value]
    size: int
    # Those of the values that the host has read, or that are on their way to it.
    numbers: dict[str, float | Callable[[], float]] = field(default_factory=dict)


class Results[Value]:
    def __init__(self) -> None:
        self._recent: OrderedDict[Hashable, Result[Value]] = OrderedDict()
        self.size = 0

    def get(self, key: Hashable) -> Result[Value] | None:
        if result := self._recent.get(key):
            self._recent.move_to_end(key)
        return result

    def add(self, key: Hashable, result: Result[Value]) -> None:
        self._recent[key] = result
        self.size += result.size

    def trim(self, budget: int, is_needed: Callable[[Result[Value]], bool]) -> None:
        """Drops what was used longest ago, but nothing that is needed, whatever the budget."""
        dropped: list[Hashable] = []
        for key, result in self._recent.items():
            if self.size <= budget and len(self._recent) - len(dropped) <= MOST_RESULTS:
                break
            if not is_needed(result):
                dropped.append(key)
                self.size -= result.size
        for key in dropped:
            del self._recent[key]
