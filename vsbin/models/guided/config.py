"""The sizes of a guided network. A checkpoint stores them."""

from dataclasses import dataclass

# A frame is halved until its shorter side is no more than this. Blur and codecs have taken the finer detail already.
WORKING_SIDE = 600


@dataclass(frozen=True, kw_only=True)
class Config:
    """A tuple of widths gives a U-Net's channels on each of its levels."""

    # A frame whose shorter side is above this is halved at least once.
    halved_above: int
    # Of the learned matcher. With 0, large motion is found by a search that has no weights.
    matcher_width: int

    shutter_width: int
    # Whether level 2 is told the noise level and the kind of blur.
    conditioning: bool
    # Level 1 chooses motion at a quarter of the working size, and level 3 first at a half.
    # With this, both work at half of that, from a rougher flow.
    coarse_motion: bool

    flow_widths: tuple[int, ...]

    deblur_widths: tuple[int, ...]
    # Unrolled deconvolution blocks: at half the working size, at the working size, and for chroma.
    coarse_blocks: int
    fine_blocks: int
    chroma_blocks: int
    # Whether those luma blocks also fit the two neighbouring frames, which triples their blurring. Chroma's always do.
    neighbour_term: bool
    # Whether neighbours are sampled bicubically there and for the second layer, which is sharper and slower.
    bicubic_neighbours: bool
    # The fusion: the deblurred frames that it reads on each side, its ConvLSTM's width, and the blocks after it.
    # With a radius of 0 there is none, and so no frame's shutter is raised for it.
    fusion_radius: int
    fusion_width: int
    fusion_blocks: int

    mask_widths: tuple[int, ...]
    refinement_widths: tuple[int, ...]


DEFAULT = Config(
    halved_above=WORKING_SIDE,
    matcher_width=32,
    shutter_width=24,
    conditioning=True,
    coarse_motion=False,
    flow_widths=(32, 48, 64),
    deblur_widths=(48, 64, 96),
    coarse_blocks=2,
    fine_blocks=2,
    chroma_blocks=1,
    neighbour_term=True,
    bicubic_neighbours=True,
    fusion_radius=3,
    fusion_width=16,
    fusion_blocks=1,
    mask_widths=(32, 64, 96),
    refinement_widths=(32, 48, 64),
)
FAST = Config(
    halved_above=400,
    matcher_width=32,
    shutter_width=24,
    conditioning=False,
    coarse_motion=True,
    flow_widths=(32, 48),
    deblur_widths=(32, 48, 64),
    coarse_blocks=1,
    fine_blocks=1,
    chroma_blocks=0,
    neighbour_term=False,
    bicubic_neighbours=False,
    fusion_radius=1,
    fusion_width=16,
    fusion_blocks=0,
    mask_widths=(32, 48, 64),
    refinement_widths=(16, 32),
)
PRESETS = {"default": DEFAULT, "fast": FAST}
