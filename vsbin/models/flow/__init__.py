"""Optical flow between two neighbouring frames, both ways.

Takes   luma (1, H, W) of both frames; with a matcher, their chroma (2, any size) too
Gives   flows (4, H/2, W/2): forward from the first frame, then backward from the second, in pixels of that size
        valid (1, 1, 1): 0 where both are one picture, as at the end of a shot; else 1

    step.py           the step, from coarse to fine
    search.py         tries short shifts on a tiny picture, to start the flow; and finds where to restart it at rest
    matcher.py        learned matching, for large motion and for motion that only colour shows. It alone has weights
    lucas_kanade.py   the refinement to a fraction of a pixel
    chain.py          the flows to frames a few away, for the fusion and for finding a smeared frame
    prevailing.py     the motion of the background, and any that a wide area shares, for level 3's second layer
"""
