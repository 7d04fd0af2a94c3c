"""How the video was filmed. No one spot of a picture shows that, so each result is a single number for the frame.

Takes   luma (1, H, W) of a frame and its neighbours, and the flows between them
Gives   three numbers, each (1, 1, 1)
        shutter: the exposure, in frames; 0 for sharp footage
        odds: scaled log odds that the blur was averaged in linear light, as a camera does, and not in coded values
        level: of noise and compression

    shutter_features.py   measures each frame's blur along its motion
    shutter.py            a ConvLSTM turns those features into each frame's vote
    shutter_pooling.py    pools many frames' votes into the shot's shutter
    frame_shutter.py      raises that for a frame that is plainly more smeared than its neighbours
    linear_light.py       the linear-light classifier
    noise.py              the noise level
    conditioning.py       the odds and the level, in the form that level 2 takes
"""
