"""The Python half of core.bin. See native/plugin.c."""

from typing import Any

import vapoursynth as vs

from vsbin.filter.interpolate import Interpolate

LISTS = ("times", "replace")


def hand_over() -> None:
    vs.core.bin.InternalHandOver(_call)


def _call(**arguments: Any) -> vs.VideoNode | str:
    """Returns an error's text, since a raised one would reach the script as a whole traceback."""
    # A list of one arrives as its only entry.
    arguments |= {name: [arguments[name]] for name in LISTS if isinstance(arguments.get(name), float)}
    try:
        return Interpolate(**arguments)
    except vs.Error as error:
        return str(error)
