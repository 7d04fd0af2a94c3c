"""Writing a file so that no reader, and no crash, ever sees half of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".partial-"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a scratch path, and moves it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        flush(draft)
        draft.replace(path)


def flush(path: Path) -> None:
    """Before a rename: a power cut could keep the name and lose the contents, and some disks fail only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
