"""Every way to choose the output's frames, with every kind of clip. Each frame is the same however it is asked for."""

import random

import vapoursynth as vs
from clips import by_flow, clip_of, film, samples, scratched
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from vapoursynth import core

SIZE = (32, 16)
PICTURES = [clip_of(film(range(6), velocity=(2, 1), size=SIZE, seed=seed), vs.YUV420P8) for seed in (0, 1)]
FRAMES = st.tuples(st.sampled_from([0, 0, 0, 1]), st.integers(1, 5), st.sampled_from([1, 1, 1, 30]))
RATES = [{}, {"factor": 0.3}, {"fpsnum": 50}, {"factor": 1}, {"times": [0.9, 0.5, 0, 0, 0.75]}]


def facts(frame):
    props = dict(frame.props)
    alpha = props.pop("_Alpha", None)
    return samples(frame).tobytes(), alpha and samples(alpha).tobytes(), props


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    pictures=st.lists(FRAMES, min_size=2, max_size=6),
    rate=st.sampled_from(RATES),
    dedup=st.integers(0, 1),
    output_shutter=st.sampled_from([0, 90, 360]),
    damaged=st.sets(st.integers(1, 8), max_size=3),
    has_alpha=st.booleans(),
    seed=st.integers(0, 9),
)
def test_any_order_gives_the_same_frames(threads, pictures, rate, dedup, output_shutter, damaged, has_alpha, seed):
    """Each picture has a shot, a count of frames that show it, and their length."""
    pieces = [
        PICTURES[shot][n].std.SetFrameProps(_DurationNum=length, _DurationDen=24) * hold
        for n, (shot, hold, length) in enumerate(pictures)
    ]
    clip = core.std.Splice(pieces)
    clip = clip.std.ClipToProp(clip.std.ShufflePlanes(0, vs.GRAY), "_Alpha") if has_alpha else clip
    damaged = [number for number in damaged if number < clip.num_frames]
    if "times" in rate:
        rate = {"times": [share * clip.num_frames for share in rate["times"]]}
    arguments = {**rate, "dedup": dedup, "output_shutter": output_shutter, "replace": damaged}
    in_order, shuffled = (by_flow(scratched(clip, damaged), **arguments) for _ in range(2))

    threads(1)
    forward = [facts(in_order.get_frame(n)) for n in range(min(in_order.num_frames, 12))]
    threads(8)
    order = random.Random(seed).sample(range(len(forward)), len(forward))
    requests = {n: shuffled.get_frame_async(n) for n in order}
    assert [facts(requests[n].result()) for n in sorted(order)] == forward
