"""How each model's steps feed one another. Each step is the `step_<name>` method of the model's network."""

from collections.abc import Callable
from typing import NamedTuple

from vsbin.errors import Refusal
from vsbin.stream.plan import FRAME, PICTURE, SETTING, Plan, Step, Tap, taps

# The frames whose evidence the ConvLSTM has seen when it gives a shutter.
HISTORY = 4

DRAFT = ("luma", "path", "bend", "summary")
FLOW_STEP = Step(taps(FRAME, "luma", 0, 1), ("flows", "apart"))


class Job(NamedTuple):
    """What the user asks of a model."""

    deblur: bool = True
    shutter_given: bool = False
    halfway_only: bool = True


Planner = Callable[[Job], Plan]


def _pairs(*offsets: int) -> tuple[Tap, ...]:
    """The fields of a `Pair`, for the frames at each offset and the next."""
    fields = (("flow", "flows"), ("motion", "motion"), ("motion", "middle"), ("flow", "apart"))
    return tuple(Tap(step, output, offset) for offset in offsets for step, output in fields)


def guided_plan(job: Job) -> Plan:
    at_source = "sharpen" if job.deblur else FRAME
    shutter = taps(SETTING if job.shutter_given else "estimate", "shutter")
    around = taps(FRAME, "luma", -1, 0, 1)
    steps = {
        "flow": FLOW_STEP,
        "evidence": Step(
            taps(FRAME, "luma") + taps("flow", "flows", -1, 0) + taps("flow", "apart", -1, 0), ("evidence",)
        ),
        "estimate": Step(taps("evidence", "evidence", *range(1 - HISTORY, 1)), ("shutter",)),
        "motion": Step(taps(FRAME, "luma", 0, 1) + taps("flow", "flows"), ("motion", "middle")),
        "draft": Step(around + shutter + _pairs(-1, 0), DRAFT),
        "sharpen": Step(
            around + taps(FRAME, "chroma") + shutter + _pairs(-1, 0) + taps("draft", " ".join(DRAFT), -1, 0), PICTURE
        ),
        "between": Step(taps(at_source, "luma chroma", 0, 1) + taps(SETTING, "time") + _pairs(-1, 0, 1), PICTURE),
    }
    return Plan(steps=steps, at_source=at_source, between="between", size_multiple=16)


def flow_plan(job: Job) -> Plan:
    if job.shutter_given:
        raise Refusal('model="flow" does not deblur, so it has no use for shutter; leave shutter out')
    between = Step(taps(FRAME, "luma chroma", 0, 1) + taps(SETTING, "time") + taps("flow", "flows"), PICTURE)
    return Plan(steps={"flow": FLOW_STEP, "between": between}, at_source=FRAME, between="between", size_multiple=16)


def paper_plan(scale: int, recurrent: bool, job: Job) -> Plan:
    """Step `level<l>` is level l of a cold pyramid on the l + 1 frames from its own; `level0` is the frame in RGB.

    A cold result is the same wherever it stands in a window, so neighbouring frames share it.
    """
    if job != Job():
        raise Refusal(
            "the paper's BIN always deblurs, takes no shutter and only doubles the frame rate; "
            'leave out deblur, shutter, factor and fpsnum, or use model="default"'
        )

    def window(first: int, levels: int, size: int) -> tuple[Tap, ...]:
        return tuple(
            Tap(f"level{level}", "rgb", first + item) for level in range(levels) for item in range(size - level)
        )

    steps = {"level0": Step(taps(FRAME, "luma chroma matrix"), ("rgb",))}
    for level in range(1, scale + 1):
        steps[f"level{level}"] = Step(window(0, level, level + 1), ("rgb",))

    first = -(scale // 2)
    if recurrent:
        # What each cell is fed, in the cold window one frame earlier.
        remembered = tuple(tap for tap in window(first, scale, scale) if tap.step != "level0")
        steps["warm"] = Step(window(first, 2, scale + 1) + remembered, ("sharp", "middle"))
        sharp, middle = Tap("warm", "sharp"), Tap("warm", "middle")
    else:
        even, odd = scale - scale % 2, scale - 1 + scale % 2
        sharp, middle = Tap(f"level{even}", "rgb", -(even // 2)), Tap(f"level{odd}", "rgb", -(odd // 2))
    steps["sharpen"] = Step((sharp, *taps(FRAME, "matrix"), *taps(FRAME, "chroma")), PICTURE)
    steps["between"] = Step((middle, *taps(FRAME, "matrix"), *taps(FRAME, "chroma", 0, 1)), PICTURE)
    return Plan(steps=steps, at_source="sharpen", between="between", size_multiple=2)
