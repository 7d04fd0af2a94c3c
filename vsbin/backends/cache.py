"""Compiled engines on disk, shared safely between processes."""

import hashlib
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from platformdirs import user_cache_path

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.catalogue import Model
from vsbin.stream.plan import Job, Plan

SIZE_LIMIT = 2 << 30
CHECKSUM_SIZE = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Graph:
    """One step of a model, at one size and precision."""

    model: Model
    step: str
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # of each input, by name
    precision: str

    @classmethod
    def of(cls, model: Model, step: str, inputs: Mapping[str, Any], precision: str) -> Self:
        return cls(model, step, tuple((name, tuple(buffer.shape)) for name, buffer in inputs.items()), precision)


def cache_folder() -> Path:
    return Path(os.environ.get("VSBIN_CACHE") or user_cache_path("vsbin", appauthor=False))


@cache
def _code_digest() -> str:
    """Covers all code that shapes an engine, so an upgrade can never run a stale one."""
    package = Path(__file__).parent.parent
    sources = sorted(path for folder in ("stream", "models", "backends") for path in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cached_engine(graph: Graph, runtime: str, build: Callable[[Graph], bytes]) -> bytes:
    """`runtime` names all else that the engine is tied to: the library, its version and the hardware."""
    path = _place(graph.model.digest, graph.step, graph.shapes, graph.precision, runtime)
    folder = path.parent
    if engine := _read(path):
        return engine
    try:
        # An engine is executable code, so the folder is its owner's alone.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # One lock for all: a build takes every core, and those who wait will often want the same engine.
        with FileLock(folder / "build.lock"):
            if engine := _read(path):
                return engine
            print(f"vsbin: building the {graph.step} engine for this frame size; it will be cached", file=sys.stderr)
            engine = build(graph)
            _write(path, engine)
            _trim(folder)
    except OSError as error:
        raise Refusal(
            f"cannot keep engines in {folder} ({error.strerror}); set VSBIN_CACHE to another folder"
        ) from error
    return engine


def cached_plan(model: Model, job: Job) -> Plan:
    """Steps are declared in code that needs torch, which takes seconds to import, so plans are kept too."""
    path = _place(model.digest, job).with_suffix(".plan")
    if stored := _read(path):
        return Plan.from_json(stored)
    plan = model.build().plan(job)
    # A back end that builds no engines must work without the folder.
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(path, plan.to_json().encode())
    return plan


def _place(*identity: object) -> Path:
    return cache_folder() / f"{hashlib.sha256(repr((_code_digest(), *identity)).encode()).hexdigest()[:32]}.engine"


def _write(path: Path, content: bytes) -> None:
    with written_whole(path) as draft:
        draft.write_bytes(hashlib.sha256(content).digest() + content)


def _read(path: Path) -> bytes | None:
    """None if the engine is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    engine = stored[CHECKSUM_SIZE:]
    return engine if hashlib.sha256(engine).digest() == stored[:CHECKSUM_SIZE] else None


def _trim(folder: Path) -> None:
    """Drops the engines used longest ago. The folder may be the user's own, so only our names are touched."""
    total = 0
    for path in sorted(folder.glob("[0-9a-f]" * 32 + ".engine"), key=lambda path: -path.stat().st_mtime_ns):
        if total > SIZE_LIMIT:
            path.unlink()
        else:
            total += path.stat().st_size
