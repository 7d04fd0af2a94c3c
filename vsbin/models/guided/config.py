"""The sizes of a guided network. A checkpoint stores them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Config:
    """A tuple of widths gives a U-Net's channels on each of its levels."""

    shutter_width: int
    # Whether level 2 is told the noise level and the kind of blur.
    conditioning: bool
    # Levels 1 and 3 choose motion at a quarter of the working size, or with this at an eighth.
    coarse_motion: bool

    flow_widths: tuple[int, ...]

    deblur_widths: tuple[int, ...]
    # Unrolled deconvolution blocks: at half the working size, at the working size, and for chroma.
    coarse_blocks: int
    fine_blocks: int
    chroma_blocks: int
    # Whether each block also fits the two neighbouring frames, which triples its blurring.
    neighbour_term: bool

    mask_widths: tuple[int, ...]
    refinement_widths: tuple[int, ...]


DEFAULT = Config(
    shutter_width=24,
    conditioning=True,
    coarse_motion=False,
    flow_widths=(32, 48, 64),
    deblur_widths=(48, 64, 96),
    coarse_blocks=2,
    fine_blocks=3,
    chroma_blocks=1,
    neighbour_term=True,
    mask_widths=(32, 64, 96),
    refinement_widths=(32, 48, 64),
)
FAST = Config(
    shutter_width=24,
    conditioning=False,
    coarse_motion=True,
    flow_widths=(32, 48),
    deblur_widths=(32, 48, 64),
    coarse_blocks=1,
    fine_blocks=1,
    chroma_blocks=0,
    neighbour_term=False,
    mask_widths=(32, 48, 64),
    refinement_widths=(16, 32),
)
PRESETS = {"default": DEFAULT, "fast": FAST}
