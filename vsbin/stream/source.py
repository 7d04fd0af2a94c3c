"""What the filter hands a plan that converts frames itself."""

from typing import NamedTuple

# A source frame as it is stored: its planes, `scales` and `matrix`. For each of three planes, `scales` has the code of
# black or of no colour, and the span of legal codes. `matrix` is from RGB, then back to it.
SOURCE = "source"
PLANES = ("plane0", "plane1", "plane2")
FACTS: dict[str, tuple[int, ...]] = {"scales": (1, 6, 1, 1), "matrix": (1, 2, 3, 3)}
# For each plane, the settings that say how far below and above the legal range the output may go, in spans.
MARGINS = (("below0", "above0"), ("below1", "above1"), ("below2", "above2"))
# The setting that floats are divided by, which brings a picture that is bright all over down to white.
GAIN = "gain"

FAMILIES = ("yuv", "rgb", "grey")
# Floats are coded as integers are up to white, unless they are tagged as linear. Above white they are taken as linear.
LIGHTS = ("integer", "float", "linear")


class Coding(NamedTuple):
    """How a frame's samples stand for a picture."""

    family: str = "yuv"
    light: str = "integer"

    @property
    def planes(self) -> tuple[str, ...]:
        return PLANES[:1] if self.family == "grey" else PLANES

    @property
    def is_integer(self) -> bool:
        return self.light == "integer"

    def is_chroma(self, index: int) -> bool:
        return self.family == "yuv" and index > 0

    def is_linear(self, index: int) -> bool:
        return self.light == "linear" and not self.is_chroma(index)
