"""What the filter hands a plan that converts frames itself, and the names by which it asks for pictures."""

from typing import NamedTuple

# A source frame as it is stored: its planes, any `alpha`, `scales` and `matrix`. For each of those planes, `scales`
# has the code of black or of no colour, and the span of legal codes. `matrix` is from RGB, then back to it.
SOURCE = "source"
PLANES = ("plane0", "plane1", "plane2", "alpha")
FACTS: dict[str, tuple[int, ...]] = {"scales": (1, 2 * len(PLANES), 1, 1), "matrix": (1, 2, 3, 3)}
# For each plane, the settings that say how far below and above the legal range the output may go, in spans.
MARGINS = {plane: (f"{plane}_below", f"{plane}_above") for plane in PLANES}
# The setting that floats are divided by, which brings a picture that is bright all over down to white.
GAIN = "gain"

FAMILIES = ("yuv", "rgb", "grey")
# Floats are coded as integers are up to white, unless they are tagged as linear. Above white they are taken as linear.
LIGHTS = ("integer", "float", "linear")


class Channel(NamedTuple):
    """The names of the colour's pictures, or of the alpha's."""

    sharp: str  # a source frame, deblurred
    new: str  # a frame at `time` after it
    shown: str  # whichever of those the output frame is
    output: str  # that, as the frame's own planes
    # For output_shutter, as light: the shown frame smeared over `span`; the pieces so far; both, with `share` of this.
    piece: str
    exposed: str
    together: str
    developed: str  # the pieces so far, as a picture


COLOUR, ALPHA = (Channel(*(f"{channel}_{name}" for name in Channel._fields)) for channel in ("colour", "alpha"))


class Coding(NamedTuple):
    """How a frame's samples stand for a picture."""

    family: str = "yuv"
    light: str = "integer"
    # "integer" or "float", where the frame has alpha.
    alpha: str = ""
    # "sdr", "pq" or "hlg", where the output is to be blurred.
    display: str = ""

    @property
    def planes(self) -> tuple[str, ...]:
        """Of the colour."""
        return PLANES[:1] if self.family == "grey" else PLANES[:3]

    @property
    def is_integer(self) -> bool:
        return self.light == "integer"

    def is_chroma(self, plane: str) -> bool:
        return self.family == "yuv" and plane in PLANES[1:3]

    def is_linear(self, plane: str) -> bool:
        return self.light == "linear" and not self.is_chroma(plane)
