"""Operators that every part of a network shares.

Takes   pictures and features (channels, height, width), and flows (2, height, width) in pixels of their own size
Gives   the same

    sampling.py     warping, resizing and filters
    constants.py    fixed tensors, made once for each device
    gates.py        factors from 0 to 1 that keep a network from changing what does not move
    gain.py         gain normalisation, for flashes and for light above white
    transfer.py     between amounts of light and the coding that the networks learned
    unet.py         the U-Net: cues (c, h, w) to an answer (n, h/2, w/2)
    convlstm.py     the ConvLSTM cell

A U-Net here rarely draws pixels. It is shown *candidates*, which are corrections worked out without weights, and
answers with a weight for each. Where nothing moves, a candidate or its gate is zero, so a still picture stays.
"""
