"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

Takes   luma (1, H, W) and chroma of three frames, their flows, level 1 on both sides, and the camera's numbers;
        for the fusion, also its own results for up to three frames on each side
Gives   luma (1, H, W) and chroma, deblurred
        path and bend (2, H/2, W/2): each pixel's blur kernel

It is unrolled deconvolution. Filters along the kernel give a first estimate. Each further block blurs the estimate
again, compares that with the blurry frame, and lets a U-Net weigh corrections made from the difference. Most of the
error lies in the lower half of the frequencies, so the first blocks work at half size. The fusion then adds what the
neighbours hold sharper.

    coarse.py             the first step: the kernel, and a first estimate at half size
    fine.py               the second step: the other blocks, at half size and then at the working size
    fusion.py             the third step: a ConvLSTM carries the deblurred neighbours' detail to the frame
    kernel.py             the blur kernel, and how to apply it
    kernel_estimator.py   finds each pixel's kernel from the flows
    candidates.py         the corrections that a block weighs
    coarse_block.py       a block at half size, which corrects the kernel too
    fine_block.py         a block at the working size
    neighbours.py         aligns the two blurry neighbours, and gives their data term
    recurrence.py         a ConvLSTM joins the three frames' first estimates, and the half-size blocks follow
    chroma.py             deblurs the chroma
    alignment.py          aligns the deblurred neighbours for the fusion, and gives each a prior weight
"""
