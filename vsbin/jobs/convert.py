"""`vsbin run` from start to end: examine, plan, rehearse, encode in chunks, join."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from vsbin.errors import Refusal
from vsbin.files import flush
from vsbin.jobs import identity, schedule
from vsbin.jobs.job import Job
from vsbin.jobs.numbered import Numbered
from vsbin.jobs.reading.detection import find_scan
from vsbin.jobs.reading.fields import Scan
from vsbin.jobs.reading.source import Examined, examine
from vsbin.jobs.request import Request, say
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.workspace import Workspace
from vsbin.jobs.writing import chunks as chunking
from vsbin.jobs.writing import encoders, pictures
from vsbin.jobs.writing.chunks import Chunk
from vsbin.jobs.writing.containers import Container, container_for
from vsbin.jobs.writing.muxing import Muxing

EncodeRemotely = Callable[[Job, list[Chunk]], Iterator[Chunk]]


def convert(request: Request, workspace: Workspace, cluster_address: str | None, may_overwrite: bool) -> None:
    with ExitStack() as stack:
        remotely = None
        if cluster_address:
            from vsbin.jobs import cluster

            remotely = partial(cluster.encode, stack.enter_context(cluster.connected(cluster_address)))
        _convert(request, workspace, remotely, may_overwrite)


def _convert(request: Request, workspace: Workspace, remotely: EncodeRemotely | None, may_overwrite: bool) -> None:
    container = container_for(request.output)
    source_digest = identity.source_digest(request.source)
    found, scan = find_scan(examine(request, workspace.index(source_digest)), request.fields)
    scan, plan = _scheduled(request, found, scan, container)
    encoding, sample, encoded = encoders.choose(request, found, plan, container, workspace.scratch)
    job = Job(
        source=found.source,
        scan=scan,
        picks=plan.picks,
        ratio=plan.ratio,
        filter={name: value for name, value in request.filter.items() if name not in schedule.RATE_ARGUMENTS},
        encoding=encoding,
        tools=identity.tools(),
    )
    # The machine that only hands out chunks need not have the workers' GPU.
    here = replace(job, filter=job.filter | {"backend": "openvino", "device": 0}) if remotely else job
    clip = here.interpolated(found.clip)
    muxing = Muxing(
        request=request, found=found, schedule=plan, container=container, encoded=encoded, folder=workspace.scratch
    ).rehearsed(sample)

    folder = workspace.chunks(identity.job_digest(request, source_digest, found))
    numbered = Numbered.named(request.output) if container.is_pictures else None
    if numbered and numbered.existing() and not (may_overwrite or workspace.placing.exists()):
        raise Refusal(f"{numbered.picture(numbered.existing()[0])} exists; pass --overwrite to replace it")
    chunks = chunking.split(plan, folder, request.output.suffix.lower())
    missing = [chunk for chunk in chunks if not chunk.path.exists()]
    if len(missing) < len(chunks):
        say(f"resuming, with {len(chunks) - len(missing)} of {len(chunks)} chunks done")

    # tqdm's own lock is a semaphore, which a kill would leak.
    tqdm.set_lock(threading.RLock())
    done = len(plan.frames) - sum(len(chunk.frames) for chunk in missing)
    with tqdm(total=len(plan.frames), initial=done, unit="frame") as progress:
        for chunk in remotely(job, missing) if remotely else missing:
            if remotely:
                progress.update(len(chunk.frames))
            else:
                chunk.encode(clip, encoding, progress.update)

    # The join is when the most space is needed.
    workspace.drop_index()
    if numbered:
        workspace.placing.touch()
        first_number = found.source.file.first_number if found.source.file else None
        pictures.place(chunks, numbered, 1 if first_number is None else first_number)
        return
    playlist, draft = folder / "playlist", workspace.scratch / f"whole{request.output.suffix}"
    playlist.write_text(chunking.playlist(chunks, encoding))
    muxing.write(playlist, draft)
    flush(draft)
    if request.output.exists() and not may_overwrite:
        raise Refusal(f"{request.output} has appeared meanwhile; pass --overwrite to replace it")
    draft.replace(request.output)


def _scheduled(request: Request, found: Examined, scan: Scan, container: Container) -> tuple[Scan, Schedule]:
    density = schedule.frames_per_source_second(request, found.timeline.rate * scan.pictures_per_frame)
    if scan.kind == "interlaced" and density >= 2 * found.timeline.rate:
        scan = replace(scan, uses_each_field=True)
    timeline = found.timeline.resampled(scan.pictures_per_frame, scan.whole_pictures(found.clip).num_frames)
    if container.is_pictures and not timeline.is_even and "fpsnum" not in request.filter:
        say("pictures cannot hold a variable frame rate; pass --fpsnum to space them evenly")
    return scan, schedule.plan(request, timeline, density, found.start_time, container.finest_tick)
