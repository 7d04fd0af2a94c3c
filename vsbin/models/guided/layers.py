"""Other ways to make a new frame: as a background with strays before it, or with something still laid over it."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from vsbin.models.guided.both import Both
from vsbin.models.guided.strays import common
from vsbin.models.sampling import halve, resize, size_of
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, taps

# A residue this strong counts as half a stray.
FAINT = 0.04
# The weights of the frames on one side in a mean over time, nearest first.
TAPER = (0.3, 0.28, 0.22, 0.14, 0.06)


def presence(residue: Tensor) -> Tensor:
    return residue * residue / (residue * residue + FAINT**2)


class Layers:
    CANDIDATES = 11
    READS = taps("strays", "motions") + taps("small_sharp", "chroma", 0, 1)

    def __init__(self, given: Given, lumas: Both, residues: Both, sources: Sequence[Tensor]) -> None:
        """`sources` are as many frames as TAPER has on each side of the new one, in order."""
        self._given, self._time = given, (time := given(SETTING, "time"))
        self._motions = given("strays", "motions")
        self._with_background, with_strays = self._ways(resize(self._motions * 2, size_of(lumas.early)))
        self._ghosts, self._strays = residues.moved(self._with_background), residues.moved(with_strays)
        self._solid = lumas.moved(with_strays).mixed(time)
        self._agreed = common(*self._strays)
        self._background = lumas.moved(self._with_background)
        plain = self._background.mixed(time)

        # A mean of frames keeps what is still, even a see-through logo, and smears what moves.
        sides = sources[len(TAPER) - 1 :: -1], sources[len(TAPER) :]
        means = torch.cat([reduce(torch.add, map(torch.mul, side, TAPER)) for side in sides], 1)
        carried = Both(means, means).moved(self._with_background).mixed(time)
        # What moving with the background does to anything still, by the frames before and by those after.
        self._stills = (means - carried).chunk(2, 1)
        still, usual = (torch.add(*each) / 2 for each in (self._stills, carried.chunk(2, 1)))
        # Most overlays are white, and add less to a brighter picture.
        self._veiled = still * ((usual - plain) / (1.05 - usual).clamp(min=0.15)).clamp(-1, 1)
        # With strays, and with an overlay.
        self.pictures = plain - self._ghosts.mixed(time) + self._strays.mixed(time), plain + still + self._veiled

    def _ways(self, motions: Tensor) -> list[Both]:
        return [Both(-motion * self._time, motion * (1 - self._time)) for motion in motions.chunk(2, 1)]

    def candidates(self, picture: Tensor) -> list[Tensor]:
        """Corrections to a picture that was made with one motion for each pixel."""
        before, after = self._stills
        return [
            self.pictures[0] - picture,
            self._background.gap - self._ghosts.gap,
            self._strays.gap,
            self._agreed,
            (self._solid - picture) * presence(self._agreed),
            *self._ghosts,
            self.pictures[1] - picture,
            after - before,
            common(before, after),
            self._veiled,
        ]

    def tint(self, ways: Both, share: Tensor) -> Tensor:
        """The correction that gives solid strays their colour. It and the arguments are at half size."""
        chromas = Both(*(resize(self._given("small_sharp", "chroma", offset), size_of(share)) for offset in (0, 1)))
        background, strays = (chromas.moved(each) for each in self._ways(self._motions))
        hidden_early, hidden_late, solid = presence(halve(torch.cat([*self._ghosts, self._agreed], 1))).chunk(3, 1)
        seen = background.mixed(self._time + hidden_early * (1 - self._time) - hidden_late * self._time)
        return seen + solid * (strays.mixed(self._time) - seen) - chromas.moved(ways).mixed(share)
