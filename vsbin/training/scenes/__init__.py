"""Makes what the default and fast presets learn from.

Takes   the sources, a random generator, a count, and the checkpoint so far or the teacher's
Gives   that many scenes, as named tensors. Most are (scenes, frames, channels, side, side)

One file makes each task's scenes, and opens with their tensors:

    matcher.py        two frames and the flow between them
    shutter.py        the shutter's features, of shots filmed with several shutters
    linear_light.py   pairs that differ only in how the blur was averaged
    pyramid.py        six frames, sharp or blurred, and the truth behind the middle two
    fusion.py         nine frames that level 2 has deconvolved, and their truths

They share the rest. A shot can be photographed at any instant, and a camera films it.

    textures.py       the pictures that layers show
    outlines.py       their shapes, and text
    layers.py         one picture in motion
    synthetic.py      a shot made of layers
    overlays.py       text that is laid over the film afterwards
    excerpts.py       a shot cut from real video
    shots.py          draws a shot of either kind
    camera.py         the camera simulator
    codec.py          8 bits, and x264 or x265
    delivery.py       noise and the codec, and what of them the truth keeps
    analysis.py       runs the network's trained parts on the frames
    teacher.py        labels real video with flow
"""
