"""The cache and the schedule, for every model's plan, with steps that only record what they were given."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsbin.models.flow_only import FlowInterpolator
from vsbin.models.guided.config import DEFAULT, FAST
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.paper.network import PaperBIN
from vsbin.stream.lifetimes import lifetimes
from vsbin.stream.merge import merged
from vsbin.stream.plan import FRAME, Job, Plan, Step, taps
from vsbin.stream.source import FACTS, MARGINS, PLANES, Coding
from vsbin.stream.stream import Request, Stream

GUIDED = GuidedBIN(DEFAULT)
PLANS = [
    *(GUIDED.plan(Job(deblur, is_given)) for deblur in (False, True) for is_given in (False, True)),
    *(GUIDED.plan(Job(deblur, shorter_side=1080, in_part=deblur)) for deblur in (False, True)),
    GUIDED.whole_plan(Job(shorter_side=1080, coding=Coding(alpha="integer"))),
    GuidedBIN(FAST).plan(Job()),
    FlowInterpolator().plan(Job()),
    *(PaperBIN(scale, recurrence, 4, 1).plan(Job()) for scale in (2, 3, 4) for recurrence in ("off", "convlstm")),
]


class Value(NamedTuple):
    history: int
    nbytes: int = 1


class Recorder:
    """With `is_open` unset, a branch goes either way, by what it depends on."""

    def __init__(self, plan, is_open=None):
        self.plan, self.is_open, self.runs = plan, is_open, Counter()

    def run(self, step, inputs):
        self.runs[step] += 1
        return {name: Value(hash((step, name, *inputs.items()))) for name in self.plan.steps[step].outputs}

    def constant(self, value):
        return Value(hash(value))

    def number(self, value):
        return value.history % 2 if self.is_open is None else self.is_open


def picture(step, number):
    return {name: Value(hash((step, name, number))) for name in ("luma", "chroma", *PLANES, *FACTS)}


def show(stream, plan, shot, index, time, read_frame=picture, **own):
    settings = {"time": time, "shutter": 0.5, "deblur": 0.5} | dict.fromkeys(chain(*MARGINS.values()), 0)
    request = Request(shot=shot, place=shot.index(index), read_frame=read_frame, settings=settings, **own)
    names = [channel.output for channel in plan.channels] or [plan.between if time else plan.at_source]
    results = [stream.result(name, request.place, request) for name in names]
    stream.trim(request)
    return results


@given(
    plan=st.sampled_from(PLANS),
    budget=st.integers(0, 200),
    cuts=st.sets(st.integers(1, 39), max_size=6),
    requests=st.lists(st.tuples(st.integers(0, 39), st.sampled_from([0, 0.25, 0.5])), min_size=1, max_size=8),
)
def test_a_result_is_the_same_whatever_came_before_and_reads_only_its_shot(plan, budget, cuts, requests):
    used = Stream(plan, Recorder(plan), budget)
    for index, time in requests:
        shot = range(max(c for c in cuts | {0} if c <= index), min(c for c in cuts | {40} if c > index))

        def read_frame(step, number, shot=shot, index=index):
            assert number in shot
            assert number - index in plan.window
            return picture(step, number)

        fresh = Stream(plan, Recorder(plan))
        assert show(used, plan, shot, index, time, read_frame) == show(fresh, plan, shot, index, time)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize(("is_open", "step"), [(False, 0.5), (True, 0.5), (True, 1), (True, 2.5)])
def test_with_no_budget_at_all_playing_forward_repeats_nothing_and_holds_a_steady_amount(plan, is_open, step):
    runs, sizes = [], []
    for budget in (10**9, 0):
        stream = Stream(plan, recorder := Recorder(plan, is_open), budget)
        for n in range(140):
            show(stream, plan, range(500), int(n * step), n * step % 1)
            sizes.append(stream.results.size)
        runs.append(recorder.runs)
    assert runs[0] == runs[1]
    assert sizes[-1] == sizes[-41]


@pytest.mark.parametrize("coding", [Coding(), Coding(alpha="float")], ids=str)
def test_a_merged_plan_gives_each_job_what_its_own_plan_does(coding):
    jobs = [
        Job(share > 0, is_given, in_part=share == 0.5, coding=coding) for share in (0, 0.5, 1) for is_given in (0, 1)
    ]
    plans = {str(job): GUIDED.whole_plan(job) for job in jobs}
    whole = merged(plans)
    for name, plan in plans.items():
        settings = {number: Counter([name]) for number in range(9)}
        own, joined = (
            show(Stream(each, Recorder(each, True)), each, range(9), 4, 0.5, frame_settings=settings)
            for each in (plan, whole)
        )
        assert joined == own


def test_two_runs_of_play_far_apart_keep_their_own_results_and_none_between():
    plan = GUIDED.plan(Job())
    stream = Stream(plan, recorder := Recorder(plan, True), 0)
    for index in range(100, 130):
        if index == 110:
            recorder.runs.clear()
            size = stream.results.size
        for own, other in ((0, 500), (500, -499)):
            show(stream, plan, range(999), index + own, 0.5, others=[other])
    assert max(recorder.runs.values()) == 2 * 20
    assert stream.results.size == size


def test_a_seek_holds_on_to_nothing_that_it_has_passed():
    plan, held = GUIDED.plan(Job()), []
    stream = Stream(plan, recorder := Recorder(plan, True), 0)

    def read_frame(step, number):
        held.append(stream.results.size)
        return picture(step, number)

    show(stream, plan, range(200), 100, 0.5, read_frame)
    kept, runs = stream.results.size, Counter(recorder.runs)
    show(unlimited := Stream(plan, recorder), plan, range(200), 100, 0.5)
    assert max(held) < 1.3 * kept < unlimited.results.size
    assert runs.total() < 1.15 * (recorder.runs - runs).total()


def test_past_the_budget_the_result_used_longest_ago_goes():
    plan = Plan(steps={"copy": Step(taps(FRAME, "luma"), ("luma",))}, at_source="copy", between="copy", size_multiple=1)
    # Room for two frames, each with its result.
    stream = Stream(plan, recorder := Recorder(plan), budget := 2 * (len(picture(FRAME, 0)) + 1) + 1)

    def runs_for(*frames):
        recorder.runs.clear()
        for index in frames:
            show(stream, plan, range(99), index, 0)
            assert stream.results.size <= budget
        return recorder.runs["copy"]

    assert runs_for(0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0) == 6
    assert (runs_for(0, 5, 4), runs_for(1)) == (0, 1)


@pytest.mark.parametrize("plan", PLANS)
def test_a_plan_comes_back_from_the_cache_as_it_was(plan):
    restored = Plan.from_json(plan.to_json())
    assert restored == plan
    assert lifetimes(restored) == lifetimes(plan)
