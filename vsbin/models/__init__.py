"""The networks. Start with guided/network.py, which lays out the shipped model on one page.

Takes   source frames, as luma (1, height, width) and chroma (2, any size)
Gives   the same of a source frame without its motion blur, or of a new frame at any time between two

    guided/         "default" and "fast": BIN's pyramid, guided by optical flow
    flow_only.py    "flow": interpolation by optical flow alone
    paper/          BIN as published, and its authors' checkpoint
    flow/           optical flow, for the first two and for the paper's alpha; and the learned matcher
    exposure/       output_shutter, for the first two
    operators/      warping, filters, the U-Net and the ConvLSTM, for all
    conversion.py   from a frame's own planes to luma and chroma, and back
    alpha.py        the guide on which colour and alpha find one motion; and still mattes
    steps.py        how a network declares its steps
    interface.py    what back ends and checkpoints need of a network
    catalogue.py    finds a model by name or path
    checkpoint.py   reads and writes weights; migration.py brings older formats up to date
    weights/        the shipped checkpoints

Shapes are given without the batch. H×W is the working size: the frame, halved as guided/config.py says. The other
two models never halve it. Time is in source frames. Luma runs from 0 to 1, and chroma from -0.5 to 0.5.

A step lists its inputs as *taps*: a step's name, one of its outputs, and a frame offset. Three names are not a
network's own: FRAME is a source frame, SMALL the same at the working size, and SETTING holds numbers such as the time.
conversion.py makes the first two from SOURCE, the frame's own planes.
"""
