"""What the user asked for, and how they are told things."""

import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that shapes the result. Paths are absolute, and times are seconds as a player shows them."""

    source: Path
    output: Path
    encoder: tuple[str, ...]
    start: float | None
    end: float | None
    slow: Fraction | None
    fields: str | None
    input_fps: Fraction | None
    filter: dict[str, Any]

    @property
    def is_section(self) -> bool:
        return self.start is not None or self.end is not None


def say(message: str) -> None:
    print(f"vsbin: {message}", file=sys.stderr, flush=True)
