"""How long each step's results are worth keeping while a clip plays."""

from vsbin.stream.plan import LOOKAHEAD, Plan

# The first and the last offset from the output frame.
Span = tuple[int, int]


def lifetimes(plan: Plan, *, backward: bool = False) -> dict[str, Span]:
    """For each step, the offsets from where its result is last read to where it is made.

    What depends on the time serves one output frame, and is left out.
    """
    # With the branches one way or the other, different steps lead.
    ways = [_spans(plan, sides, backward) for sides in (["then"], ["otherwise"], ["then", "otherwise"])]
    sign = -1 if backward else 1
    offsets = {name: [sign * offset for spans in ways for offset in spans.get(name, ())] for name in plan.order}
    return {name: (min(each), max(each)) for name, each in offsets.items() if "time" not in plan.settings_read[name]}


def _spans(plan: Plan, sides: list[str], backward: bool) -> dict[str, Span]:
    """Offsets count in the direction of play. Each branch reads the steps on these sides of it."""
    sign, lookahead = (-1, 0) if backward else (1, LOOKAHEAD)
    spans = dict.fromkeys(plan.ends, (0, 0))
    spans |= {plan.linked(tap.step): (0, lookahead) for tap, _ in plan.properties.values()}
    for name in filter(spans.__contains__, reversed(plan.order)):
        last_read, made = spans[name]
        if branch := plan.branches.get(name):
            reads = {(plan.linked(getattr(branch, side)), 0) for side in sides}
            reads |= {(plan.linked(branch.on.step), branch.on.offset + ahead) for ahead in (0, lookahead)}
        else:
            # A step reads only when it is made, where a branch reads whenever it is read.
            reads, last_read = plan.reads(name), made
        for earlier, offset in reads:
            low, high = last_read + sign * offset, made + sign * offset
            known = spans.get(earlier, (low, high))
            spans[earlier] = min(known[0], low), max(known[1], high)
    return spans
