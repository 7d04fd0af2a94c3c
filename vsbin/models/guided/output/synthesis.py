"""Makes a new frame: applies level 3's blend to the two sharp frames, at their own size."""

from torch import Tensor

from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.output.fallback import fallback_mask
from vsbin.models.guided.output.grain import with_grain
from vsbin.models.operators.sampling import resize, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import PICTURE, SETTING, taps

BLEND = taps("flow_and_mask", " ".join(Blend._fields))


@step(reads=taps("sharp", "luma chroma", 0, 1) + BLEND + taps("flow", "flows") + taps(SETTING, "time"), gives=PICTURE)
def synthesis(given: Given) -> Outputs:
    blend, time = Blend(*(given(*tap) for tap in BLEND)), given(SETTING, "time")
    lumas, chromas = (Pair.read(given, "sharp", plane) for plane in PICTURE)
    (luma, warped), (chroma, _) = blend.apply(lumas), blend.apply(chromas)
    lost = fallback_mask(lumas.gap, warped.gap, given("flow", "flows"), blend.layered)

    def or_nearer(picture: Tensor, sources: Pair) -> Tensor:
        return picture.lerp(sources.nearer(time), resize(lost, size_of(picture)))

    return {"luma": or_nearer(with_grain(luma, warped, time), lumas), "chroma": or_nearer(chroma, chromas)}
