"""BIN with a flow-guided backbone: the three levels of the pyramid and the recurrent shutter estimate."""

from collections.abc import Sequence
from itertools import batched

from torch import Tensor

from vsbin.models.flow import are_apart, flow_both_ways
from vsbin.models.guided.deblur import DeblurLevel
from vsbin.models.guided.middle import MiddleLevel
from vsbin.models.guided.motion import MotionLevel, Pair
from vsbin.models.guided.shutter import ShutterEstimator, gather_evidence
from vsbin.models.network import Network, Outputs
from vsbin.models.plans import Job, guided_plan
from vsbin.stream.plan import Plan


def _pairs(fields: Sequence[Tensor]) -> list[Pair]:
    return [Pair(*pair) for pair in batched(fields, len(Pair._fields))]


class GuidedBIN(Network):
    def __init__(
        self,
        motion_widths: Sequence[int] = (24, 32, 48),
        deblur_widths: Sequence[int] = (24, 40, 64),
        middle_widths: Sequence[int] = (24, 40, 64),
        refinements: int = 2,
        state_width: int = 16,
    ) -> None:
        super().__init__(
            motion_widths=motion_widths,
            deblur_widths=deblur_widths,
            middle_widths=middle_widths,
            refinements=refinements,
            state_width=state_width,
        )
        self.motion = MotionLevel(motion_widths)
        self.deblur = DeblurLevel(motion_widths, deblur_widths, refinements)
        self.middle = MiddleLevel(middle_widths)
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

    def step_sharpen(
        self, previous: Tensor, luma: Tensor, following: Tensor, chroma: Tensor, shutter: Tensor, *pairs: Tensor
    ) -> Outputs:
        sharp = self.deblur(previous, luma, following, chroma, *_pairs(pairs), shutter)
        return sharp.luma, sharp.chroma

    def step_between(
        self, first: Tensor, first_chroma: Tensor, second: Tensor, second_chroma: Tensor, time: Tensor, *pairs: Tensor
    ) -> Outputs:
        blend = self.middle(first, second, *_pairs(pairs), time)
        return blend.apply(first, second), blend.apply(first_chroma, second_chroma)
