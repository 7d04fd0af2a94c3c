"""output_shutter: motion blur for any model that can say how its new frames move. Nothing here has weights.

The filter cuts an exposure into short pieces. For each, the model makes the frame at its middle, which is then smeared
along its motion for the length of the piece. The pieces are averaged in linear light.

Takes   a new frame and the two sharp frames around it, at their own size; velocities that its pixels may have
Gives   luma (1, height, width) and chroma (2, its own size)

    layers.py   chooses each pixel's velocity, and parts the picture into a front layer and a back one
    smear.py    blurs a picture along both layers' motion
    light.py    takes luma and chroma to linear light, and back
    steps.py    smears a piece, adds it to those before it, and develops their light into a picture
"""
