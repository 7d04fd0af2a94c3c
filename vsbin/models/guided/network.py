"""BIN with a flow-guided backbone: the three levels of the pyramid and the recurrent shutter estimate."""

import itertools
from collections.abc import Sequence

from vsbin.models.flow import flow_step
from vsbin.models.guided.blend import between
from vsbin.models.guided.damage import DamageJudge
from vsbin.models.guided.deblur import DeblurLevel
from vsbin.models.guided.finish import enlarge, soften
from vsbin.models.guided.glow import GlowJudge
from vsbin.models.guided.mend import Mender
from vsbin.models.guided.middle import MiddleLevel
from vsbin.models.guided.motion import MotionLevel
from vsbin.models.guided.pace import unblurred
from vsbin.models.guided.shutter import ShutterEstimator
from vsbin.models.guided.strays import residue, strays_step
from vsbin.models.guided.veil import unveil, veil
from vsbin.models.network import Network
from vsbin.models.steps import Declared
from vsbin.stream.plan import FRAME, SETTING, SHUTTER_ANGLE, SMALL, Branch, Job, Plan, Property, Tap

# A frame is halved until its shorter side is no more than this. Blur and codecs have taken the finer detail already.
WORKING_SIDE = 600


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
        witnesses: bool = False,
        mend_widths: Sequence[int] = (),
        strays: bool = False,
        shortest_trusted: int = 3,
        camera: bool = False,
        colour_polish: bool = False,
        pace: bool = False,
    ) -> None:
        """`refinements` and `polishes` count level 2's later passes. `coarse_motion` halves levels 1 and 3.

        With `witnesses`, level 2 fits its neighbours too, and with `colour_polish` their chroma as well. With `camera`,
        it is told how the frame was made. With `mend_widths`, level 3 has a second pass, which spares still text.
        With `strays`, that pass gives small and thin things a motion of their own. With `pace`, level 3 reads the blur.
        A shutter of fewer eighths of a frame than `shortest_trusted` is taken for sharp.
        """
        super().__init__(
            motion_widths=motion_widths,
            deblur_widths=deblur_widths,
            middle_widths=middle_widths,
            refinements=refinements,
            polishes=polishes,
            coarse_motion=coarse_motion,
            state_width=state_width,
            witnesses=witnesses,
            mend_widths=mend_widths,
            strays=strays,
            shortest_trusted=shortest_trusted,
            camera=camera,
            colour_polish=colour_polish,
            pace=pace,
        )
        self.motion = MotionLevel(motion_widths, coarse_motion)
        self.glow = GlowJudge() if camera else None
        self.damage = DamageJudge() if camera else None
        self.deblur = DeblurLevel(deblur_widths, refinements, polishes, witnesses, camera, colour_polish)
        mender = Mender(mend_widths, middle_widths[0], strays) if mend_widths else None
        self.middle = MiddleLevel(middle_widths, coarse_motion, pace, mender)
        self.shutter = ShutterEstimator(state_width, shortest_trusted)

    def declare(self) -> list[Declared]:
        parts = (self.shutter, self.motion, self.glow, self.damage, self.deblur, self.middle)
        weightless = [flow_step, unblurred, residue, strays_step, veil, unveil, soften, enlarge, between]
        return [*weightless, *(declared for part in parts if part for declared in part.declare())]

    def plan(self, job: Job) -> Plan:
        halvings = next(count for count in itertools.count() if job.shorter_side <= WORKING_SIDE << count)
        shutter = Tap("shutter", "shutter")
        links = {
            "shutter": SETTING if job.shutter_given else "estimate",
            "deblurred": "soften" if job.in_part else "sharpen",
        }
        links |= {} if halvings else {SMALL: FRAME, "enlarge": "deblurred"}
        kept = {"small_sharp": SMALL, "sharp": FRAME, "blur": "unblurred", "exposure": "unblurred"}
        links |= {"exposure": "shutter"} if job.deblur else kept
        return self.planned(
            links=links,
            branches={
                # A closed shutter would give the frame back as it is.
                "small_sharp": Branch(shutter, "deblurred", SMALL),
                "sharp": Branch(shutter, "enlarge", FRAME),
                "blur": Branch(shutter, "sharpen", "unblurred"),
                "unveiled": Branch(Tap("veil", "is_seen"), "unveil", SMALL),
                "veiled": Branch(Tap("veil", "is_seen"), "unveil", "veil"),
            },
            at_source="sharp",
            between="between",
            properties={SHUTTER_ANGLE: Property(shutter, 360)} if job.deblur or job.shutter_given else {},
            halvings=halvings,
            size_multiple=16,
        )
