"""For each stage: how a batch is drawn, its loss, and its validation.

Takes   a network, and pools of scenes or the paper's clips
Gives   batches, as named tensors (scenes, ...); the loss of each, as one number; and named validation figures

    matcher.py        the matcher
    shutter.py        the shutter estimator
    linear_light.py   the linear-light classifier
    deconvolution.py  level 2, but for the fusion
    pyramid.py        two stages: `synthesis` trains levels 1 and 3, and `pyramid` level 2 with them
    crops.py          the batches of those three stages
    fusion.py         the fusion
    paper.py          the paper's BIN, by its own recipe. Its batches are (frames, 2, 3, side, side)
"""
