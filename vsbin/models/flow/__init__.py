"""Optical flow between two neighbouring frames, both ways.

Takes   luma (1, H, W) of both frames
Gives   flows (4, H/2, W/2): forward from the first frame, then backward from the second, in pixels of that size
        valid (1, 1, 1): 0 where both are one picture, as at the end of a shot; else 1

    step.py           the step, from coarse to fine
    search.py         the search for large motion
    lucas_kanade.py   the refinement to a fraction of a pixel
"""
