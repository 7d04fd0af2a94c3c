"""What the user asked for, and how they are told things."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from vsbin.jobs.numbered import Numbered
from vsbin.jobs.writing.containers import PICTURES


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

    @property
    def is_still(self) -> bool:
        return self.output.suffix.lower() in PICTURES and not Numbered.named(self.output)

    def existing_outputs(self) -> list[Path]:
        pictures = Numbered.named(self.output) if self.output.suffix.lower() in PICTURES else None
        numbered = map(pictures.picture, pictures.existing()) if pictures else ()
        return [path for path in (self.output, *numbered) if path.is_file()]

    def output_among(self, files: Iterable[Path]) -> Path | None:
        """A file that the output would replace, whatever link it is named by."""
        outputs = set(map(_inode, self.existing_outputs()))
        return next((path for path in files if _inode(path) in outputs), None)


def _inode(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_dev, facts.st_ino


def say(message: str) -> None:
    print(f"vsbin: {message}", file=sys.stderr, flush=True)
