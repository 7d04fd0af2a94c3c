"""The recipes, as the manual gives them."""

import argparse
import re
import shlex

import numpy as np
import pytest
from clips import ROOT, all_samples, clip_of, clip_psnr, film
from vapoursynth import core

from vsbin.cli import run

RECIPES = (ROOT / "docs" / "recipes.md").read_text("utf-8")


def test_each_job_is_one_command_that_parses():
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    commands = [parser.parse_args(shlex.split(line)) for line in re.findall(r"`vsbin run (.+?)`", RECIPES)]
    given = {name for command in commands for name, value in vars(command).items() if value}
    assert {"start", "end", "slow", "cluster", "fields", "input_fps", "encoder"} <= given


@pytest.mark.parametrize("length", [4, 24])
def test_a_loop_moves_across_its_seam(length):
    def swing(times):
        return clip_of(film(1 + np.cos(2 * np.pi * (np.asarray(times) + 0.5) / length + np.pi / 2) * length / 16))

    def looped(clip):
        class Flow:
            @staticmethod
            def Interpolate(clip):
                return core.bin.Interpolate(clip, model="flow", backend="torch")

        names = {"clip": clip, "core": argparse.Namespace(bin=Flow)}
        exec(re.search(r"## A loop.*?```python\n(.*?)```", RECIPES, re.DOTALL)[1], names)
        return names["clip"]

    source = swing(range(length))
    result = looped(source)
    assert result.num_frames == 2 * length
    assert clip_psnr(result[-1], swing([length - 0.5]), 8) > 36
    # The same loop, begun at its second frame, has the seam elsewhere.
    assert np.array_equal(all_samples(result[-1]), all_samples(looped(source[1:] + source[0])[-3]))
