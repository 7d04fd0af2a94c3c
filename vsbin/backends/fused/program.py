"""What the native kernels run. setup.py declares it to C from this file, which therefore imports nothing of ours."""

import hashlib
from enum import IntEnum, auto
from pathlib import Path
from typing import Any


class Op(IntEnum):
    """x and y are the first two operands, scaled and offset by numbers 0 and 1, and 2 and 3."""

    ADD = auto()  # with no offsets
    MULTIPLY = auto()
    MULTIPLY_ADD = auto()  # x · y, plus the third operand times number 4
    DIVIDE = auto()
    LESSER = auto()
    GREATER = auto()
    PACK = auto()  # x and y as bf16, side by side in the bits of one float
    CLAMP = auto()  # x, between numbers 2 and 3
    ABSOLUTE = auto()
    ROOT = auto()
    EXPONENTIAL = auto()
    LOGARITHM = auto()
    IS_POSITIVE = auto()
    FILL = auto()  # number 0
    LATTICE = auto()  # 1 where the column and the row, modulo 2, are the counts
    # These read a plane in memory.
    SHIFT = auto()  # by the counts: across, then down
    BROADCAST = auto()
    BLUR = auto()  # the first count is the radius
    SUM_POOL = auto()  # the counts are a cell's columns and rows
    MAX_POOL = auto()
    RESIZE = auto()
    LINEAR_SAMPLE = auto()
    CUBIC_SAMPLE = auto()
    # These write to memory.
    STORE = auto()
    INTERLEAVE = auto()  # the counts are the bytes of a whole pixel, and of this part of it
    # A 3×3 convolution is a kernel by itself, whose tasks count tiles where others count rows. The counts are its
    # channels in and out. The operands are buffers, or 0: the input, what to add to that, what to add to the result,
    # and the weights. Number 0 is a floor for the input, and number 1 is 1 if the second operand is of half the size.
    CONVOLVE = auto()


OPERANDS, COUNTS, NUMBERS = 4, 2, 9
# A convolution works on blocks of this many square tiles of this side, and on groups of this many channels.
BLOCK, TILE, GROUP = 12, 4, 16

# Records, as numpy takes them. Their fields leave no gaps, so C lays them out alike.
INSTRUCTION: list[Any] = [
    # The plane in memory, as bytes from the start of a buffer.
    ("offset", "int64"),
    ("buffer", "int32"),
    ("height", "int32"),
    ("width", "int32"),
    ("op", "int32"),
    # Registers.
    ("result", "int32"),
    ("operands", "int32", OPERANDS),
    ("counts", "int32", COUNTS),
    ("numbers", "float32", NUMBERS),
]
# A band of a kernel's rows, which may start once `waits_for` tasks are done.
TASK: list[Any] = [
    (name, "int32")
    for name in ("waits_for", "first_instruction", "instructions", "registers", "top", "bottom", "width")
]


def source_digest() -> str:
    """Of all that a build of the kernels is made from."""
    sources = [Path(__file__), *sorted(Path(__file__).parents[2].glob("native/kernels/*.[ch]"))]
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()


def header() -> str:
    """The text of program.h."""
    constants = {"NUMBERS": NUMBERS, "BLOCK": BLOCK, "TILE": TILE, "GROUP": GROUP, "DIGEST": f'"{source_digest()}"'}
    lines = ["#pragma once", "#include <stdint.h>", "typedef float float32_t;"]
    lines += [f"#define {name} {value}" for name, value in constants.items()]
    lines += [f"typedef enum {{ {', '.join(f'{op.name} = {op.value}' for op in Op)} }} Op;"]
    for title, fields in (("Instruction", INSTRUCTION), ("Task", TASK)):
        members = " ".join(f"{kind}_t {name}{count or ''};" for name, kind, *count in fields)
        lines += [f"typedef struct {{ {members} }} {title};"]
    return "\n".join(lines)
