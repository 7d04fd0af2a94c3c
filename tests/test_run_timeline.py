"""The arithmetic of vsbin run: timestamps, sections and chunks."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsbin.jobs import schedule
from vsbin.jobs.numbered import Numbered
from vsbin.jobs.reading.timeline import from_timestamps
from vsbin.jobs.request import Request
from vsbin.jobs.writing.chunks import split

FILM = Fraction(24000, 1001)
RATES = st.sampled_from([Fraction(25, 2), FILM, Fraction(24), Fraction(25), Fraction(30000, 1001), Fraction(60)])
STEPS = st.lists(st.sampled_from([0, 0.004, 0.033, 0.04, 0.5, 30]), min_size=2, max_size=40).filter(any)


def request(**changes):
    unset = dict.fromkeys(("start", "end", "slow", "fields", "input_fps"))
    return Request(source=Path(), output=Path("out.mkv"), encoder=(), **{"filter": {}} | unset | changes)


@given(rate=RATES, length=st.integers(1, 5000), start=st.floats(0, 9e4), known_every=st.integers(1, 15))
def test_rounded_and_missing_timestamps_give_the_exact_rate(rate, length, start, known_every):
    stamps = np.full(length, np.nan)
    stamps[::known_every] = (start + np.arange(0, length, known_every) / float(rate)).round(3)
    timeline = from_timestamps(stamps, [rate])
    assert (timeline.is_even, timeline.rate, len(timeline)) == (True, rate, length)
    assert timeline.edges[0] == pytest.approx(start, rel=0, abs=0.001)


@given(length=st.integers(8, 5000), phase=st.integers(0, 1))
def test_pulldown_gives_the_rate_of_film(length, phase):
    fields = np.cumsum([0, *(2 + (np.arange(length - 1) + phase) % 2)])
    timeline = from_timestamps((fields * 1001 / 60000).round(3), [Fraction(30000, 1001)])
    assert (timeline.is_even, timeline.rate) == (True, FILM)


@given(steps=STEPS, factor=st.sampled_from([0.4, 1, 2, 2.5, 7]), slow=st.sampled_from([None, Fraction(4)]))
def test_uneven_frames_keep_their_times_and_fill_chunks_of_ten_seconds(steps, factor, slow):
    times = np.cumsum([0, *steps])
    timeline, asked = from_timestamps(times, [Fraction(25)]), request(filter={"factor": factor}, slow=slow)
    density = schedule.frames_per_source_second(asked, timeline.rate)
    plan = schedule.plan(asked, timeline, density, 0, Fraction(1, 240_000))
    assert (np.diff(plan.stamps) > 0).all()
    ratio = plan.sampling.ratio
    on_source = plan.stamps[: -1 : ratio.numerator] * float(plan.tick) / float(slow or 1)
    assert np.allclose(on_source, times[:: ratio.denominator][: len(on_source)], rtol=0, atol=0.02)

    chunks = split(plan, Path(), ".mkv")
    assert [n for chunk in chunks for n in chunk.frames] == list(plan.frames)
    assert all(len(chunk.frames) == 1 or (chunk.stamps[-1] - chunk.stamps[0]) * plan.tick <= 10 for chunk in chunks)


@given(rate=RATES, cut=st.floats(0.2, 3.5), start_time=st.floats(0, 9e4))
def test_sections_that_meet_share_no_frame_and_miss_none(rate, cut, start_time):
    timeline = from_timestamps(start_time + np.arange(240) / float(rate), [rate])
    before, after = (
        schedule.plan(request(**section), timeline, 2 * rate, start_time, Fraction(1, 1000))
        for section in ({"end": cut}, {"start": cut})
    )
    assert [*before.frames, *after.frames] == list(range(480))
    assert -0.002 < after.zero - start_time - cut < 1 / (2 * rate)


def test_a_section_begins_with_the_frame_that_is_on_screen():
    timeline = from_timestamps(np.array([0, 0.1, 0.2, 60.2, 60.3]), [Fraction(10)])
    plan = schedule.plan(request(start=10, filter={"factor": 1}), timeline, timeline.rate, 0, Fraction(1, 1000))
    assert (plan.frames, plan.stamps.tolist(), plan.delay) == (range(2, 5), [0, 50200, 50300, 50400], 0)


def test_a_pattern_matches_only_the_names_that_it_would_write(tmp_path):
    for name in ("a007.png", "a1000.png", "a07.png", "a0007.png", "b008.png", "a009.jpg"):
        (tmp_path / name).touch()
    assert Numbered.named(tmp_path / "a%03d.png").existing() == [7, 1000]
