"""Runs chunks on Dask workers that see the same files. Dask schedules them, and redoes those of a lost worker."""

# mypy: disable-error-code="no-untyped-call"

import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from copy import copy

import vapoursynth as vs
from distributed import Client, KilledWorker, as_completed

from vsbin.errors import Refusal
from vsbin.jobs import identity
from vsbin.jobs.job import Job
from vsbin.jobs.request import say
from vsbin.jobs.writing.chunks import Chunk

RETRIES = 2


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Refusal(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


def encode(client: Client, job: Job, chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    """Yields each as it is finished."""
    if not client.nthreads():
        say("the cluster has no workers yet; waiting for one")
    # Sent once, since it may hold a number for each frame.
    shared = client.submit(copy, job, pure=False)
    futures = {
        client.submit(_encode_on_worker, shared, chunk, pure=False, retries=RETRIES, priority=-number): chunk
        for number, chunk in enumerate(chunks)
    }
    for future in as_completed(futures, loop=client.loop):
        try:
            future.result()
        except KilledWorker:
            raise Refusal("one chunk has killed several workers, which may be out of memory") from None
        except CancelledError:
            raise Refusal("the connection to the Dask scheduler was lost") from None
        yield futures[future]


def _encode_on_worker(job: Job, chunk: Chunk) -> None:
    worker = f"the worker on {socket.gethostname()}"
    if not (chunk.path.parent.is_dir() and job.source.path.parent.is_dir()):
        raise Refusal(f"{worker} does not see the input and the output's folder at the same paths")
    try:
        if identity.tools() != job.tools:
            raise Refusal(f"it has {identity.tools()}, and needs {job.tools}")
        if not chunk.path.exists():
            chunk.encode(job.opened(job.source.clip()))
    except (Refusal, vs.Error, OSError) as error:
        raise Refusal(f"{worker} failed: {error}") from None
