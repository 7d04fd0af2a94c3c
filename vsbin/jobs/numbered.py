"""Pictures named by a pattern such as shot/%04d.png."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vsbin.errors import Refusal


@dataclass(frozen=True)
class Numbered:
    folder: Path
    before: str
    digits: int
    after: str

    @classmethod
    def named(cls, path: Path) -> Self | None:
        match = re.fullmatch(r"(.*)%(\d{0,2})d(.*)", path.name, re.DOTALL)
        return cls(path.parent, match[1], int(match[2] or 0), match[3]) if match else None

    @property
    def for_ffmpeg(self) -> str:
        before, after = (text.replace("%", "%%") for text in (str(self.folder / f"{self.before}x")[:-1], self.after))
        return f"{before}%0{self.digits}d{after}"

    def picture(self, number: int) -> Path:
        return self.folder / f"{self.before}{number:0{self.digits}}{self.after}"

    def existing(self) -> list[int]:
        shape = re.compile(f"{re.escape(self.before)}([0-9]+){re.escape(self.after)}")
        matches = filter(None, (shape.fullmatch(path.name) for path in self.folder.glob("*")))
        return sorted(int(match[1]) for match in matches if match[0] == self.picture(int(match[1])).name)

    def unbroken(self) -> range:
        """ffmpeg would stop at a gap without a word."""
        if not (numbers := self.existing()):
            raise Refusal(f"there is no picture such as {self.picture(1)}")
        for expected, number in enumerate(numbers, numbers[0]):
            if number != expected:
                raise Refusal(f"{self.picture(expected)} is missing from the numbered pictures")
        return range(numbers[0], numbers[-1] + 1)


def numbered_input(path: Path) -> Numbered | None:
    return None if path.is_file() else Numbered.named(path)


def input_files(path: Path) -> list[Path]:
    pictures = numbered_input(path)
    return list(map(pictures.picture, pictures.unbroken())) if pictures else [path]
