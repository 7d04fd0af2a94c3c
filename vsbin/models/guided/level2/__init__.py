"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

Takes   luma (1, H, W) and chroma of three frames, their flows, level 1 on both sides, and the camera's numbers
Gives   luma (1, H, W) and chroma, deblurred
        path and bend (2, H/2, W/2): each pixel's blur kernel

It is unrolled deconvolution. Each block blurs the estimate again with the kernel, compares that with the blurry frame,
and lets a U-Net weigh corrections made from the difference. Most of the error lies in the lower half of the
frequencies, so the first blocks work at half size.

    coarse.py             the first step: the kernel, and a first estimate at half size
    fine.py               the second step: all the other blocks
    kernel.py             the blur kernel, and how to apply it
    kernel_estimator.py   finds each pixel's kernel from the flows
    candidates.py         the corrections that a block weighs
    coarse_block.py       a block at half size, which corrects the kernel too
    fine_block.py         a block at the working size
    neighbours.py         aligns the two neighbouring frames, and gives their data term
    recurrence.py         a ConvLSTM joins the three frames' first estimates, and the half-size blocks follow
    chroma.py             deblurs the chroma
"""
