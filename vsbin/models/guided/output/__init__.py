"""The frames that the filter returns, at the source's own size. Nothing here has weights.

Takes   source frames at their own size, level 2's frames and kernels, and level 3's blend
Gives   luma (1, height, width) and chroma (2, its own size); alpha (1, height, width), where the clip has it

    upsampling.py   a large frame: the source, plus level 2's correction enlarged
    partial.py      with `deblur` below 1: the sharp frame with a shorter blur
    synthesis.py    a new frame: two sharp frames, warped and mixed
    grain.py        gives that frame the grain that mixing averaged away
    fallback.py     finds where motion was lost, so that the nearer frame stands there
    velocities.py   how a new frame moves, for exposure/ to blur it
    alpha.py        alpha, by its colour's kernel, warps and masks
"""
