"""Recent results, within a budget of bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

# Small frames would take hours of video to fill the budget, and nobody steps back that far.
MOST_RESULTS = 1024


@dataclass
class Result[Value]:
    step: str
    frame: int
    values: Mapping[str, Value]
    size: int
    # Those of the values that have been fetched as numbers. Each fetch makes a GPU's queue run dry.
    numbers: dict[str, float] = field(default_factory=dict)


class Results[Value]:
    def __init__(self) -> None:
        self._recent: OrderedDict[Hashable, Result[Value]] = OrderedDict()
        self.size = 0

    def get(self, key: Hashable, make: Callable[[], Result[Value]]) -> Result[Value]:
        if key not in self._recent:
            self._recent[key] = make()
            self.size += self._recent[key].size
        self._recent.move_to_end(key)
        return self._recent[key]

    def trim(self, budget: int, is_needed: Callable[[Result[Value]], bool]) -> None:
        """Drops what was used longest ago, but nothing that is needed, whatever the budget."""
        spare = ((key, result) for key, result in self._recent.items() if not is_needed(result))
        dropped: list[Hashable] = []
        while (self.size > budget or len(self._recent) - len(dropped) > MOST_RESULTS) and (found := next(spare, None)):
            dropped.append(found[0])
            self.size -= found[1].size
        for key in dropped:
            del self._recent[key]
