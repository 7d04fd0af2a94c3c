"""Names the output's pictures, and moves them there from their chunks."""

from pathlib import Path

from vsbin.jobs.numbered import Numbered
from vsbin.jobs.reading.source import Source
from vsbin.jobs.request import Request, say
from vsbin.jobs.writing.chunks import Chunk


def names(request: Request, source: Source, count: int) -> list[Path]:
    pictures, first = Numbered.named(request.output), source.file.first_number if source.file else None
    if not pictures:
        return [request.output]
    return [pictures.picture(number + (1 if first is None else first)) for number in range(count)]


def place(chunks: list[Chunk], request: Request) -> None:
    """After a kill, it moves those that are left."""
    for chunk in chunks:
        for picture, name in zip(chunk.files(), chunk.names, strict=True):
            picture.replace(name)
    written = {name for chunk in chunks for name in chunk.names}
    if older := [picture for picture in request.existing_outputs() if picture not in written]:
        say(f"{len(older)} older pictures remain beside the new ones, such as {older[0].name}")
