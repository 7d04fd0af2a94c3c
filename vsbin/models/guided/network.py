"""BIN with a flow-guided backbone: the three levels of the pyramid and the recurrent shutter estimate."""

from collections.abc import Sequence

from vsbin.models.flow import flow_step
from vsbin.models.guided.deblur import DeblurLevel
from vsbin.models.guided.middle import MiddleLevel
from vsbin.models.guided.motion import MotionLevel
from vsbin.models.guided.shutter import ShutterEstimator
from vsbin.models.network import Network
from vsbin.models.steps import Declared
from vsbin.stream.plan import FRAME, SETTING, SMALL, Branch, Job, Plan, Tap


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

    def declare(self) -> list[Declared]:
        parts = (self.shutter, self.motion, self.deblur, self.middle)
        return [flow_step, *(declared for part in parts for declared in part.declare())]

    def plan(self, job: Job) -> Plan:
        links = {SMALL: FRAME, "shutter": SETTING if job.shutter_given else "estimate"}
        return self.planned(
            links=links | ({} if job.deblur else {"sharp": FRAME}),
            # A closed shutter would give the frame back as it is.
            branches={"sharp": Branch(Tap("shutter", "shutter"), "sharpen", FRAME)},
            at_source="sharp",
            between="between",
            size_multiple=16,
        )
