"""`vsbin run` from start to end: examine, plan, rehearse, encode in chunks, join."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from vsbin.errors import Refusal
from vsbin.files import flush
from vsbin.jobs import identity, report, resuming, schedule
from vsbin.jobs.contents import checksum
from vsbin.jobs.job import Job
from vsbin.jobs.numbered import input_files
from vsbin.jobs.reading.detection import find_scan
from vsbin.jobs.reading.fields import Scan
from vsbin.jobs.reading.source import Examined, examine
from vsbin.jobs.request import Request, say
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.workspace import PLACING, Workspace
from vsbin.jobs.writing import chunks as chunking
from vsbin.jobs.writing import encoders, pictures
from vsbin.jobs.writing.chunks import Chunk
from vsbin.jobs.writing.containers import Container, container_for
from vsbin.jobs.writing.muxing import Muxing
from vsbin.jobs.writing.rehearsal import rehearsed

EncodeRemotely = Callable[[Job, list[Chunk]], Iterator[Chunk]]


def convert(request: Request, workspace: Workspace, cluster_address: str | None, may_overwrite: bool) -> str:
    """Returns the closing line."""
    with ExitStack() as stack:
        remotely = None
        if cluster_address:
            from vsbin.jobs import cluster

            remotely = partial(cluster.encode, stack.enter_context(cluster.connected(cluster_address)))
        return _convert(request, workspace, remotely, may_overwrite)


def _convert(request: Request, workspace: Workspace, remotely: EncodeRemotely | None, may_overwrite: bool) -> str:
    container = container_for(request.output)
    found, source_digest, watched = _examined(request, workspace, on_cluster=bool(remotely))
    found, scan = find_scan(found, request.fields)
    scan, plan = _scheduled(request, found, scan, container)
    encoding, sample, encoded = encoders.choose(request, found, plan, container, workspace.scratch)
    job = Job(
        source=found.source,
        scan=scan,
        sampling=plan.sampling,
        filter={name: value for name, value in request.filter.items() if name not in schedule.RATE_ARGUMENTS},
        encoding=encoding,
        tools=identity.tools(),
    )
    # The machine that only hands out chunks need not have the workers' GPU.
    here = replace(job, filter=job.filter | {"backend": "torch", "device": 0}) if remotely else job
    work = here.opened(found.clip)
    muxing = Muxing(
        request=request, found=found, schedule=plan, encoding=encoding, encoded=encoded, folder=workspace.scratch
    )
    muxing = muxing if request.is_still else rehearsed(muxing, sample)

    folder = workspace.chunks(identity.job_digest(job, plan, source_digest, found.clip))
    for other in workspace.other_jobs(folder):
        say(f"an unfinished job with other options, input or software is left in {other}; delete that to give it up")
    may_overwrite |= (folder / PLACING).exists()
    if not may_overwrite:
        _check_free(request, "exists")
    names = pictures.names(request, found.source, len(plan.frames)) if container.is_pictures else []
    chunks = chunking.split(plan, folder, request.output.suffix.lower(), names)
    if all(chunk.path.exists() for chunk in chunks):
        # Nothing is left to make, and a script may touch its files whenever it runs.
        watched = {}
    records = resuming.complete(chunks, work, found.clip, partial(remotely, job) if remotely else None)
    if changed := watched.items() - identity.stamps_of(watched).items():
        raise Refusal(f"{min(changed)[0]} changed during the work; run the same command again")

    # The join is when the most space is needed.
    workspace.drop_index(folder)
    draft = None if container.is_pictures else _joined(chunks, muxing, workspace.scratch)
    if not may_overwrite:
        _check_free(request, "has appeared meanwhile")
    if draft:
        draft.replace(request.output)
    else:
        (folder / PLACING).touch()
        pictures.place(chunks, request)
    workspace.drop_chunks(folder)
    return report.closing_line((record.angles for record in records), request.filter)


def _examined(request: Request, workspace: Workspace, *, on_cluster: bool) -> tuple[Examined, str, identity.Stamps]:
    """With the input's checksum, and the files that must not change until the chunks are made."""
    inputs = input_files(request.source)
    watched, digest = identity.stamps_of(inputs), checksum(inputs)
    found = examine(request, workspace.index(digest))
    if own := request.output_among(found.script_files):
        raise Refusal(f"the output is the input: {request.source.name} reads {own.name}; choose another name")
    if not found.source.file:
        # Workers run the script anew for each chunk. Here it has been run already.
        watched = watched | identity.stamps_of(found.script_files) if on_cluster else {}
    return found, digest, watched


def _check_free(request: Request, how: str) -> None:
    if existing := request.existing_outputs():
        raise Refusal(f"{existing[0]} {how}; pass --overwrite to replace it")


def _joined(chunks: list[Chunk], muxing: Muxing, scratch: Path) -> Path:
    playlist, draft = chunks[0].path.with_name("playlist"), scratch / f"whole{muxing.request.output.suffix}"
    playlist.write_text(chunking.playlist(chunks, muxing.encoding))
    muxing.write(playlist, chunks[0].path, draft)
    flush(draft)
    return draft


def _scheduled(request: Request, found: Examined, scan: Scan, container: Container) -> tuple[Scan, Schedule]:
    density = schedule.frames_per_source_second(request, found.timeline.rate * scan.pictures_per_frame)
    if scan.kind == "interlaced" and density >= 2 * found.timeline.rate:
        scan = replace(scan, uses_each_field=True)
    timeline = found.timeline.resampled(scan.pictures_per_frame, scan.whole_pictures(found.clip).num_frames)
    if "replace" in request.filter and scan.pictures_per_frame != 1:
        raise Refusal(f"--replace counts whole frames, and this video is {scan.kind}; mend it in a script")
    if request.is_still:
        return scan, schedule.still(request, timeline, density, found.start_time)
    if container.is_pictures and not timeline.is_even and "fpsnum" not in request.filter:
        say("pictures cannot hold a variable frame rate; pass --fpsnum to space them evenly")
    return scan, schedule.plan(request, timeline, density, found.start_time, container.finest_tick)
