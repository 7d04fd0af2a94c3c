"""BIN with a flow-guided backbone: the three levels of the pyramid and the recurrent shutter estimate."""

from collections.abc import Sequence
from itertools import batched

from torch import Tensor

from vsbin.models.flow import are_apart, flow_both_ways
from vsbin.models.guided.deblur import DeblurLevel, Estimate
from vsbin.models.guided.middle import MiddleLevel
from vsbin.models.guided.motion import MotionLevel, Pair
from vsbin.models.guided.shutter import ShutterEstimator, gather_evidence
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.network import Network, Outputs
from vsbin.models.plans import Job, guided_plan
from vsbin.stream.plan import Plan


def _pairs(fields: Sequence[Tensor]) -> list[Pair]:
    return [Pair(*pair) for pair in batched(fields, len(Pair._fields))]


class GuidedBIN(Network):
    def __init__(
        self,
        motion_widths: Sequence[int] = (32, 48, 64),
        deblur_widths: Sequence[int] = (48, 64, 96),
        middle_widths: Sequence[int] = (32, 64, 96),
        refinements: int = 2,
        polishes: int = 2,
        coarse_motion: bool = False,
        state_width: int = 16,
    ) -> None:
        """`refinements` and `polishes` count level 2's later passes. `coarse_motion` halves levels 1 and 3."""
        super().__init__(
            motion_widths=motion_widths,
            deblur_widths=deblur_widths,
            middle_widths=middle_widths,
            refinements=refinements,
            polishes=polishes,
            coarse_motion=coarse_motion,
            state_width=state_width,
        )
        self.motion = MotionLevel(motion_widths, coarse_motion)
        self.deblur = DeblurLevel(deblur_widths, refinements, polishes)
        self.middle = MiddleLevel(middle_widths, coarse_motion)
        self.shutter = ShutterEstimator(state_width)

    def plan(self, job: Job) -> Plan:
        return guided_plan(job)

    def step_flow(self, first: Tensor, second: Tensor) -> Outputs:
        return flow_both_ways(first, second), are_apart(first, second)

    def step_evidence(self, *luma_and_flows: Tensor) -> Outputs:
        return (gather_evidence(*luma_and_flows),)

    def step_estimate(self, *history: Tensor) -> Outputs:
        return (self.shutter(history),)

    def step_motion(self, first: Tensor, second: Tensor, flows: Tensor) -> Outputs:
        pair = self.motion(first, second, flows)
        return pair.motion, pair.middle

    def step_draft(self, previous: Tensor, luma: Tensor, following: Tensor, shutter: Tensor, *pairs: Tensor) -> Outputs:
        before, after = _pairs(pairs)
        return tuple(self.deblur.draft(Surroundings(previous, luma, following, before, after, shutter)))

    def step_sharpen(
        self, previous: Tensor, luma: Tensor, following: Tensor, chroma: Tensor, shutter: Tensor, *fields: Tensor
    ) -> Outputs:
        """`fields` are those of two pairs, and then of two drafts."""
        before, after = _pairs(fields[: 2 * len(Pair._fields)])
        earlier, draft = (Estimate(*each) for each in batched(fields[2 * len(Pair._fields) :], len(Estimate._fields)))
        seen = Surroundings(previous, luma, following, before, after, shutter)
        sharp = self.deblur.finish(seen, (previous, luma, following), chroma, earlier, draft)
        return sharp.luma, sharp.chroma

    def step_between(
        self, first: Tensor, first_chroma: Tensor, second: Tensor, second_chroma: Tensor, time: Tensor, *pairs: Tensor
    ) -> Outputs:
        blend = self.middle(first, second, *_pairs(pairs), time)
        return blend.apply(first, second), blend.apply(first_chroma, second_chroma)
