"""How long each step's results are worth keeping while a clip plays."""

from collections.abc import Container
from itertools import compress, product

from vsbin.stream.plan import LOOKAHEAD, Plan, Tap

# The first and the last offset from the output frame.
Span = tuple[int, int]


def lifetimes(plan: Plan, *, backward: bool = False) -> dict[str, Span]:
    """For each step, the offsets from where its result is last read to where it is made.

    What depends on the time serves one output frame, and is left out.
    """
    # With each number that branches read one way or the other, different steps lead.
    numbers = sorted({branch.on for name in plan.order if (branch := plan.branches.get(name))})
    choices = (set(compress(numbers, are_above)) for are_above in product((False, True), repeat=len(numbers)))
    ways = [_spans(plan, above_zero, backward) for above_zero in choices]
    sign = -1 if backward else 1
    offsets = {name: [sign * offset for spans in ways for offset in spans.get(name, ())] for name in plan.order}
    return {name: (min(each), max(each)) for name, each in offsets.items() if "time" not in plan.settings_read[name]}


def _spans(plan: Plan, above_zero: Container[Tap], backward: bool) -> dict[str, Span]:
    """Offsets count in the direction of play."""
    sign, lookahead = (-1, 0) if backward else (1, LOOKAHEAD)
    spans = dict.fromkeys(plan.ends, (0, 0))
    spans |= {plan.linked(tap.step): (0, lookahead) for tap, _ in plan.properties.values()}
    for name in filter(spans.__contains__, reversed(plan.order)):
        last_read, made = spans[name]
        if branch := plan.branches.get(name):
            reads = {(plan.linked(branch.then if branch.on in above_zero else branch.otherwise), 0)}
            reads |= {(plan.linked(branch.on.step), branch.on.offset + ahead) for ahead in (0, lookahead)}
        else:
            # A step reads only when it is made, where a branch reads whenever it is read.
            reads, last_read = plan.reads(name), made
        for earlier, offset in reads:
            low, high = last_read + sign * offset, made + sign * offset
            known = spans.get(earlier, (low, high))
            spans[earlier] = min(known[0], low), max(known[1], high)
    return spans
