"""What the native kernels run. `Op`, INSTRUCTION and TASK mirror native/kernels/."""

from enum import IntEnum

import numpy as np


class Op(IntEnum):
    """x and y are the first two operands, scaled and offset by numbers 0 and 1, and 2 and 3."""

    ADD = 0  # with no offsets
    MULTIPLY = 1
    MULTIPLY_ADD = 2  # x · y, plus the third operand times number 4
    DIVIDE = 3
    LESSER = 4
    GREATER = 5
    PACK = 6  # x and y as bf16, side by side in the bits of one float
    CLAMP = 7  # x, between numbers 2 and 3
    ABSOLUTE = 8
    ROOT = 9
    EXPONENTIAL = 10
    LOGARITHM = 11
    IS_POSITIVE = 12
    FILL = 13  # number 0
    LATTICE = 14  # 1 where the column and the row, modulo 2, are the counts
    # These read a plane in memory.
    SHIFT = 15  # by the counts: across, then down
    BROADCAST = 16
    BLUR = 17  # the first count is the radius
    SUM_POOL = 18  # the counts are a cell's columns and rows
    MAX_POOL = 19
    RESIZE = 20
    LINEAR_SAMPLE = 21
    CUBIC_SAMPLE = 22
    # These write to memory.
    STORE = 23
    INTERLEAVE = 24  # the counts are the bytes of a whole pixel, and of this part of it


OPERANDS, COUNTS, NUMBERS = 4, 2, 9

INSTRUCTION = np.dtype(
    [
        # The plane in memory, as bytes from the start of a buffer.
        ("offset", np.int64),
        ("buffer", np.int32),
        ("height", np.int32),
        ("width", np.int32),
        ("op", np.int32),
        # Registers.
        ("result", np.int32),
        ("operands", np.int32, OPERANDS),
        ("counts", np.int32, COUNTS),
        ("numbers", np.float32, NUMBERS),
    ],
    align=True,
)
# A band of a kernel's rows, which may start once `waits_for` tasks are done.
TASK = np.dtype(
    [
        (name, np.int32)
        for name in ("waits_for", "first_instruction", "instructions", "registers", "top", "bottom", "width")
    ]
)
