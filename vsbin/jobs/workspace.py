"""The hidden folder beside the output that holds a job's chunks until it ends."""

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


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @classmethod
    def beside(cls, output: Path) -> Self:
        return cls(output.with_name(f".vsbin-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:12]}"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Finished chunks outlive a failure. Nothing else does."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise Refusal("another vsbin run is writing this output") from None
        try:
            self._drop_drafts()
            yield
            self._drop("chunks-*")
        finally:
            self._drop_drafts()
            lock.release()
            if not self.has_work:
                shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def has_work(self) -> bool:
        return any(self.folder.glob("chunks-*/[0-9]*"))

    @property
    def scratch(self) -> Path:
        """For what a later run makes again."""
        return self._made(DRAFT_PREFIX)

    @property
    def placing(self) -> Path:
        """Exists once pictures have begun to take their names."""
        return self.folder / "placing"

    def index(self, source_digest: str) -> Path:
        return self._made(f"index-{source_digest[:16]}")

    def drop_index(self) -> None:
        self._drop("index-*")

    def chunks(self, job_digest: str) -> Path:
        """Drops those of any other job."""
        folder = self._made(f"chunks-{job_digest[:16]}")
        if self._drop("chunks-*", but=folder):
            self.placing.unlink(missing_ok=True)
        return folder

    def _made(self, name: str) -> Path:
        with suppress(FileExistsError):
            (self.folder / name).mkdir()
        return self.folder / name

    def _drop_drafts(self) -> None:
        for pattern in (f"{DRAFT_PREFIX}*", f"chunks-*/{DRAFT_PREFIX}*"):
            self._drop(pattern)

    def _drop(self, pattern: str, but: Path | None = None) -> bool:
        folders = [folder for folder in self.folder.glob(pattern) if folder != but]
        for folder in folders:
            # On Windows, an encoder that is still dying holds its file.
            shutil.rmtree(folder, ignore_errors=True)
        return bool(folders)
