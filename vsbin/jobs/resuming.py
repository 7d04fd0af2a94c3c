"""Keeps the chunks of an earlier run that are still right, and has the others made."""

import threading
from collections.abc import Callable, Iterator

import vapoursynth as vs
from tqdm import tqdm

from vsbin.errors import Refusal
from vsbin.jobs.job import Work
from vsbin.jobs.reading.frame_sums import FrameSums
from vsbin.jobs.request import say
from vsbin.jobs.writing.chunks import Chunk, Record

# Yields each chunk as it is finished.
Cluster = Callable[[list[Chunk]], Iterator[Chunk]]


def complete(chunks: list[Chunk], work: Work, source_clip: vs.VideoNode, cluster: Cluster | None) -> list[Record]:
    """Returns once every chunk is whole, with the record of each."""
    records = _checked(chunks)
    if work.sums:
        _discard_outdated(chunks, records, FrameSums(source_clip))
    if done := sum(map(bool, records)):
        say(f"resuming, with {done} of {len(chunks)} chunks done")
    # A chunk may be damaged while later ones are made, so a second round mends those.
    for _ in range(2):
        if not all(records):
            _encode(chunks, work, cluster)
            records = _checked(chunks)
    if not all(records):
        raise Refusal(f"chunks change after they are written; check the disk that holds {chunks[0].path.parent}")
    return list(filter(None, records))


def _checked(chunks: list[Chunk]) -> list[Record | None]:
    records = [chunk.record() if chunk.path.exists() else None for chunk in chunks]
    for chunk, record in zip(chunks, records, strict=True):
        if not record and chunk.path.exists():
            say(f"chunk {chunk.path.name} is damaged, and is made again")
            chunk.discard()
    return records


def _discard_outdated(chunks: list[Chunk], records: list[Record | None], now: FrameSums) -> None:
    outdated = [n for n, record in enumerate(records) if record and not (record.script and now.matches(record.script))]
    if outdated:
        say("some of the script's frames have changed, so the chunks from there on are made again")
    for n in outdated:
        chunks[n].discard()
        records[n] = None


def _encode(chunks: list[Chunk], work: Work, cluster: Cluster | None) -> None:
    missing = [chunk for chunk in chunks if not chunk.path.exists()]
    total, left = (sum(len(chunk.frames) for chunk in group) for group in (chunks, missing))
    # tqdm's own lock is a semaphore, which a kill would leak.
    tqdm.set_lock(threading.RLock())
    with tqdm(total=total, initial=total - left, unit="frame") as progress:
        for chunk in cluster(missing) if cluster else missing:
            if cluster:
                progress.update(len(chunk.frames))
            else:
                chunk.encode(work, progress.update)
