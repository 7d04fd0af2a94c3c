"""BIN as published (Shen et al., 2020). No weights are shipped for it.

Takes   a few blurry frames in a row, as RGB (3, height, width) at their own size
Gives   the same of a frame without its blur, and of the frame halfway to the next

    network.py    the pyramid of backbones, the cells that join it in time, and its steps
    backbone.py   the residual dense network that makes one frame from several
    rgb.py        from luma and chroma to RGB, and back
    released.py   reads the authors' checkpoint
"""
