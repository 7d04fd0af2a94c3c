"""The hidden folder beside the output that holds each job's chunks until that job ends."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from vsbin.errors import Refusal
from vsbin.files import DRAFT_PREFIX

CHUNKS = "chunks-*/[0-9]*"
# Lies among a job's chunks once its pictures have begun to take their names.
PLACING = "placing"


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @classmethod
    def beside(cls, output: Path) -> Self:
        return cls(output.with_name(f".vsbin-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:12]}"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Finished chunks outlive a failure, and so does the index that goes with them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise Refusal("another vsbin run is writing this output") from None
        try:
            self._drop_drafts()
            yield
        finally:
            self._drop_drafts()
            lock.release()
            if not self.has_work:
                shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def has_work(self) -> bool:
        return any(self.folder.glob(CHUNKS))

    @property
    def has_placed_pictures(self) -> bool:
        return any(self.folder.glob(f"chunks-*/{PLACING}"))

    @property
    def scratch(self) -> Path:
        """For what a later run makes again."""
        return self._made(DRAFT_PREFIX)

    def index(self, source_digest: str) -> Path:
        return self._made(f"index-{source_digest[:16]}")

    def drop_index(self, job: Path) -> None:
        """Unless another job may need it."""
        if not self.other_jobs(job):
            self._drop("index-*")

    def chunks(self, job_digest: str) -> Path:
        return self._made(f"chunks-{job_digest[:16]}")

    def other_jobs(self, job: Path) -> list[Path]:
        return sorted({chunk.parent for chunk in self.folder.glob(CHUNKS)} - {job})

    def drop_chunks(self, job: Path) -> None:
        self._drop(job.name)

    def _made(self, name: str) -> Path:
        with suppress(FileExistsError):
            (self.folder / name).mkdir()
        return self.folder / name

    def _drop_drafts(self) -> None:
        for pattern in (f"{DRAFT_PREFIX}*", f"chunks-*/{DRAFT_PREFIX}*"):
            self._drop(pattern)

    def _drop(self, pattern: str) -> None:
        for folder in list(self.folder.glob(pattern)):
            # On Windows, an encoder that is still dying holds its file.
            shutil.rmtree(folder, ignore_errors=True)
