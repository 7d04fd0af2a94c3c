"""The shipped network: BIN's pyramid, with optical flow as a guide. Read network.py first.

Takes   source frames: luma (1, height, width) and chroma (2, any size)
Gives   the same of each source frame without its motion blur, and of the frame at any time between two

    network.py   the steps, and how they connect
    config.py    the sizes of "default" and "fast"
    context.py   a frame with its neighbours and the motion between them, which the camera and level 2 read
    camera/      how the video was filmed
    level1/      the motion between two frames
    level2/      deblurring, and the fusion with deblurred neighbours
    level3/      how to make a frame between two sharp ones
    output/      frames at the source's own size, and alpha
"""
