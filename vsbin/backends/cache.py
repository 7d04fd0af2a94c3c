"""Engines, plans and verdicts on disk, shared safely between processes."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vsbin.backends.graph import Graph
from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.catalogue import Model
from vsbin.stream.plan import Job, Plan

# In a script, what another thread logs goes to stderr whatever its level.
logging.getLogger("filelock").setLevel(logging.INFO)

SIZE_LIMIT = 2 << 30
CHECKSUM_SIZE = hashlib.sha256().digest_size
# The folder may be the user's own, so only such names are ever deleted.
OUR_NAMES = "[0-9a-f]" * 32
KINDS = ("engine", "kernels", "plan", "graphs", "verdict", "fault", "timings")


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
    path = _place("engine", (graph, runtime))
    if engine := _read(path):
        return engine
    try:
        _make_folder()
        # Those who wait will often want the same engine. Other steps are built meanwhile.
        with FileLock(path.with_name(f"{graph.step}.lock")):
            if not (engine := _read(path)):
                _write(path, engine := build(graph))
    except OSError as error:
        raise Refusal(
            f"cannot keep engines in {path.parent} ({error.strerror}); set VSBIN_CACHE to another folder"
        ) from error
    return engine


def has_engine(graph: Graph, runtime: str) -> bool:
    # pathlib's own raises where the folder is locked.
    return os.path.isfile(_place("engine", (graph, runtime)))  # noqa: PTH113


def cached_plan(model: Model, job: Job) -> Plan:
    """Steps are declared in code that needs torch, which takes seconds to import, so plans are kept too."""
    stored = remembered("plan", (model.digest, job), lambda: model.build().whole_plan(job).to_json().encode())
    return Plan.from_json(stored)


def remembered(kind: str, identity: object, make: Callable[[], bytes]) -> bytes:
    if not (content := recall(kind, identity)):
        keep(kind, identity, content := make())
    return content


def recall(kind: str, identity: object) -> bytes | None:
    return _read(_place(kind, identity))


def keep(kind: str, identity: object, content: bytes) -> None:
    # A back end that builds no engines must work without the folder.
    with suppress(OSError):
        _make_folder()
        _write(_place(kind, identity), content)


def forget(kind: str) -> None:
    with suppress(OSError):
        for path in cache_folder().glob(f"{OUR_NAMES}.{kind}"):
            path.unlink()


def _make_folder() -> None:
    # An engine is executable code, so the folder is its owner's alone.
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)


def _place(kind: str, identity: object) -> Path:
    return cache_folder() / f"{hashlib.sha256(repr((_code_digest(), identity)).encode()).hexdigest()[:32]}.{kind}"


def _write(path: Path, content: bytes) -> None:
    with written_whole(path) as draft:
        draft.write_bytes(hashlib.sha256(content).digest() + content)
    _trim(path.parent)


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    content = stored[CHECKSUM_SIZE:]
    return content if hashlib.sha256(content).digest() == stored[:CHECKSUM_SIZE] else None


def _trim(folder: Path) -> None:
    """Drops what was used longest ago."""
    ours = (path for path in folder.glob(f"{OUR_NAMES}.*") if path.suffix[1:] in KINDS)
    # Another process may be trimming too, or on Windows hold a file open. The next write tries again.
    with suppress(OSError):
        total = 0
        for path in sorted(ours, key=lambda path: -path.stat().st_mtime_ns):
            if total > SIZE_LIMIT:
                path.unlink()
            else:
                total += path.stat().st_size
