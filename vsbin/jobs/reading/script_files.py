"""Finds the files that a script uses, by the names that it passes to plugins and to functions that open files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import vapoursynth as vs

from vsbin.jobs.numbered import Numbered

# One of the two that Python reserves for no debugger or profiler.
MONITOR = 4


@contextmanager
def files_named(script: CodeType) -> Iterator[set[Path]]:
    """The set is filled as the block ends. Python shows only a call's first argument, so the constants count too."""
    arguments, files, folder = list(filter(_is_name, script.co_consts)), set[Path](), Path.cwd()

    def called(caller: CodeType, offset: int, function: object, first: object) -> None:
        if caller.co_filename == script.co_filename or type(function) is vs.Function or function is open:
            arguments.extend(filter(_is_name, first if isinstance(first, list | tuple) else [first]))

    sys.monitoring.use_tool_id(MONITOR, "vsbin")
    sys.monitoring.register_callback(MONITOR, sys.monitoring.events.CALL, called)
    sys.monitoring.set_events(MONITOR, sys.monitoring.events.CALL)
    try:
        yield files
    finally:
        sys.monitoring.set_events(MONITOR, 0)
        sys.monitoring.register_callback(MONITOR, sys.monitoring.events.CALL, None)
        sys.monitoring.free_tool_id(MONITOR)
    names = set(map(os.fsdecode, arguments))
    # The script may have moved to another folder.
    for path in {place / name for place in (folder, Path.cwd()) for name in names}:
        # pathlib's own raises on text that is no name.
        if os.path.isfile(path):  # noqa: PTH113
            files.add(path)
        elif (pictures := Numbered.named(path)) and os.path.isdir(path.parent):  # noqa: PTH112
            files.update(map(pictures.picture, pictures.existing()))


def _is_name(value: Any) -> bool:
    return isinstance(value, str | bytes | Path)
