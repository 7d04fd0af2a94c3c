"""Level 1 of the pyramid: the motion halfway between two blurry frames, and a first middle frame.

Takes   luma (1, H, W) and chroma of both frames, and their flows (4, H/2, W/2)
Gives   flow (2, H/2, W/2): the intermediate flow, from the first frame to the second through each middle pixel
        middle (1, H/2, W/2): the luma halfway, still blurred

    intermediate_flow.py   all of it
"""
