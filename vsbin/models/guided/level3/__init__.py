"""Level 3 of the pyramid: how to make the frame at any time between two sharp ones.

Takes   luma (1, H, W) and chroma of two sharp frames, their blur kernels, level 1 of three intervals,
        ten source frames, and the time from 0 to 1
Gives   a Blend: a flow to each frame (2, H/2, W/2), masks (4, H, W), residuals for luma and chroma,
        and the areas that have an opaque second layer (1, H/8, W/8)

It hands on no picture. output/ applies the blend to frames of the source's own size.

    flow_and_mask.py      the step, and its first U-Net: where to read each frame, and how much of each to take
    refinement.py         its second U-Net, which looks at the frame that the first would make, and corrects it
    blend.py              what the step gives, and how to apply it
    pair.py               a pair of tensors: one for the frame before, and one for the frame after
    acceleration.py       reads from the kernels how the speed changed; and the step for a frame with no kernel
    second_layer.py       a second motion for each pixel, for small and thin things
    stillness.py          finds still text, logos and letterboxes
    layer_candidates.py   the corrections that the second layer, and anything still, offer the refinement
    opaque_layer.py       finds the pixels of the second layer that are opaque, such as credits
    overlay.py            matting for a still, translucent overlay
"""
