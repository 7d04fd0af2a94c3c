"""The shipped BIN, on one page.

    source frames      0           1           2      blurry
                       |\\         /|\\         /|
    flow, camera       | +--flow-+ | +--flow-+ |      both ways; from these, the shutter
    level 1            |    1/2    |    3/2    |      intermediate flow, and a blurry middle frame
                       |       \\   |   /       |
    level 2            0 <-------> 1 <-------> 2      sharp; a ConvLSTM joins each to its neighbours
                        \\         / \\         /
    level 3                  t         1 + t          flows and masks for a frame at any time
    output             0     t     1   1 + t   2      at the source's own size

Each part declares steps, and each step names the results that it reads. Some of those names are not steps:
`plan` says which step each one stands for, since that depends on the job and on the frame. A link overrides a branch of
the same name. From the rawest to the finished, the deblurred frame goes by these names:

    deconvolved   before the fusion, which reads it of each neighbour; the source where the shutter is shut
    restored      after the fusion
    deblurred     with the share of the blur put back that the user keeps
    small_sharp   that, or the source where the shutter is shut
    sharp         the same at the source's own size
"""

import itertools
from dataclasses import asdict

from vsbin.models.flow.step import OpticalFlow
from vsbin.models.guided.camera.frame_shutter import frame_shutter_step, structure
from vsbin.models.guided.camera.linear_light import LinearLightClassifier
from vsbin.models.guided.camera.noise import NoiseEstimator
from vsbin.models.guided.camera.shutter import ShutterEstimator
from vsbin.models.guided.config import WORKING_SIDE, Config
from vsbin.models.guided.level1.intermediate_flow import IntermediateFlow
from vsbin.models.guided.level2.coarse import CoarseDeblur
from vsbin.models.guided.level2.fine import FineDeblur
from vsbin.models.guided.level2.fusion import Fusion
from vsbin.models.guided.level3.acceleration import no_blur
from vsbin.models.guided.level3.flow_and_mask import FlowAndMask
from vsbin.models.guided.level3.overlay import overlay_detection, overlay_matting
from vsbin.models.guided.level3.second_layer import motion_residual, second_layer
from vsbin.models.guided.level3.stillness import stillness
from vsbin.models.guided.output import alpha
from vsbin.models.guided.output.partial import partial_deblur
from vsbin.models.guided.output.synthesis import synthesis
from vsbin.models.guided.output.upsampling import upsampling
from vsbin.models.guided.output.velocities import source_velocities, velocities
from vsbin.models.interface import Network
from vsbin.models.steps import Declared
from vsbin.stream.plan import FRAME, SETTING, SHUTTER_ANGLE, SMALL, Branch, Job, Plan, Property, Tap


class GuidedBIN(Network):
    def __init__(self, config: Config) -> None:
        super().__init__(**asdict(config))
        self.config = config
        self.flow = OpticalFlow(config.matcher_width, config.coarse_motion)
        # The camera.
        self.shutter = ShutterEstimator(config.shutter_width)
        self.linear_light = LinearLightClassifier() if config.conditioning else None
        self.noise = NoiseEstimator() if config.conditioning else None
        # Level 1.
        self.intermediate_flow = IntermediateFlow(config.flow_widths, config.coarse_motion)
        # Level 2.
        self.coarse_deblur = CoarseDeblur(config.deblur_widths)
        self.fine_deblur = FineDeblur(config)
        self.fusion = Fusion(config) if config.fusion_radius else None
        # Level 3.
        self.flow_and_mask = FlowAndMask(config)

    def declare(self) -> list[Declared]:
        learned = [declared for part in self.children() for declared in part.declare()]  # type: ignore[operator]
        for_fusion = [structure, frame_shutter_step(self.config.fusion_radius)] if self.fusion else []
        for_level_3 = [no_blur, motion_residual, second_layer, stillness, overlay_detection, overlay_matting]
        output = [partial_deblur, upsampling, synthesis, velocities, source_velocities, *alpha.STEPS_FOR_ALPHA]
        return [*learned, *for_fusion, *for_level_3, *output]

    def with_alpha(self, plan: Plan) -> Plan:
        return alpha.with_alpha(plan)

    def plan(self, job: Job) -> Plan:
        least = job.shorter_side > self.config.halved_above
        halvings = next(count for count in itertools.count(int(least)) if job.shorter_side <= WORKING_SIDE << count)
        shutter, has_overlay = Tap("shutter", "shutter"), Tap("overlay_detection", "is_seen")
        links = {
            "shot_shutter": SETTING if job.shutter_given else "shutter_estimate",
            "shutter": "frame_shutter" if self.fusion and not job.shutter_given else "shot_shutter",
            "restored": "fusion" if self.fusion else "fine_deblur",
            "deblurred": "partial_deblur" if job.in_part else "restored",
        }
        if not halvings:
            links |= {SMALL: FRAME, "upsampling": "deblurred"}
        if job.deblur:
            links |= {"kernel_shutter": "shutter"}
        else:
            links |= {"small_sharp": SMALL, "sharp": FRAME, "kernel": "no_blur", "kernel_shutter": "no_blur"}
        return self.planned(
            links=links,
            branches={
                # Level 2 runs only where the shutter is open. Elsewhere the source frame is the sharp one.
                "small_sharp": Branch(shutter, "deblurred", SMALL),
                "sharp": Branch(shutter, "upsampling", FRAME),
                "deconvolved": Branch(shutter, "fine_deblur", SMALL),
                "kernel": Branch(shutter, "fine_deblur", "no_blur"),
                # Overlay matting runs only where an overlay was detected. Elsewhere its confidence is 0.
                "overlay_picture": Branch(has_overlay, "overlay_matting", SMALL),
                "overlay_confidence": Branch(has_overlay, "overlay_matting", "overlay_detection"),
            },
            at_source="sharp",
            between="synthesis",
            properties={SHUTTER_ANGLE: Property(Tap("shot_shutter", "shutter"), 360)}
            if job.deblur or job.shutter_given
            else {},
            halvings=halvings,
            size_multiple=16,
        )
