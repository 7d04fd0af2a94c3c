"""The cache and the schedule, for every model's plan, with steps that only record what they were given."""

from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from vsbin.models.plans import Job, flow_plan, guided_plan, paper_plan
from vsbin.stream.stream import Request, Stream

PLANS = [
    *(guided_plan(Job(deblur, shutter_given)) for deblur in (False, True) for shutter_given in (False, True)),
    flow_plan(Job()),
    *(paper_plan(scale, recurrent, Job()) for scale in (2, 3, 4) for recurrent in (False, True)),
]


def record(plan, step, inputs):
    return [hash((step, name, *inputs)) for name in plan.steps[step].outputs]


@given(
    plan=st.sampled_from(PLANS),
    capacity=st.integers(3, 20),
    cuts=st.sets(st.integers(1, 19), max_size=6),
    requests=st.lists(st.tuples(st.integers(0, 19), st.sampled_from([0, 0.25, 0.5])), min_size=1, max_size=12),
)
def test_a_result_is_the_same_whatever_came_before_and_reads_only_its_shot(plan, capacity, cuts, requests):
    def new_stream(size):
        return Stream(plan, partial(record, plan), hash, size)

    used = new_stream(capacity)
    for index, time in requests:
        shot = range(max(c for c in cuts | {0} if c <= index), min(c for c in cuts | {20} if c > index))

        def read_frame(number, shot=shot, index=index):
            assert number in shot
            assert number - index in plan.window
            return {name: hash((name, number)) for name in ("luma", "chroma", "matrix")}

        request = Request(shot=shot, read_frame=read_frame, settings={"time": time, "shutter": 0.5})
        step = plan.between if time else plan.at_source
        assert used.result(step, index, request) == new_stream(99).result(step, index, request)
