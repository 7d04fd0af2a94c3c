"""Checksums of files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def checksum(files: Iterable[Path]) -> str:
    """Of the contents, since a copy changes a file's dates and an edit may not."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
