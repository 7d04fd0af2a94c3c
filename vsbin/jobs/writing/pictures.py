"""Moves finished pictures from their chunks to their names."""

from vsbin.jobs.numbered import Numbered
from vsbin.jobs.request import say
from vsbin.jobs.writing.chunks import Chunk


def place(chunks: list[Chunk], pictures: Numbered, first_number: int) -> None:
    """After a kill, it moves those that are left."""
    offset = first_number - chunks[0].frames.start
    for chunk in chunks:
        for picture in list(chunk.path.iterdir()):
            picture.replace(pictures.picture(offset + chunk.frames[int(picture.stem) - 1]))
    written = range(first_number, offset + chunks[-1].frames.stop)
    if older := [number for number in pictures.existing() if number not in written]:
        say(f"{len(older)} older pictures remain beside the new ones, such as {pictures.picture(older[0]).name}")
