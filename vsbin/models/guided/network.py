"""BIN with a flow-guided backbone: the three levels of the pyramid and the recurrent shutter estimate."""

from dataclasses import dataclass

from torch import nn

from vsbin.models.guided.deblur import DeblurLevel
from vsbin.models.guided.middle import MiddleLevel
from vsbin.models.guided.motion import MotionLevel
from vsbin.models.guided.shutter import ShutterEstimator


@dataclass(frozen=True, kw_only=True)
class Shape:
    motion_widths: tuple[int, ...] = (24, 32, 48)
    deblur_widths: tuple[int, ...] = (24, 40, 64)
    middle_widths: tuple[int, ...] = (24, 40, 64)
    refinements: int = 2
    state_width: int = 24


class GuidedBIN(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.motion = MotionLevel(shape.motion_widths)
        self.deblur = DeblurLevel(shape.motion_widths, shape.deblur_widths, shape.refinements)
        self.middle = MiddleLevel(shape.middle_widths)
        self.shutter = ShutterEstimator(shape.state_width)
