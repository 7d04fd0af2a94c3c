"""The recipes, as the manual gives them."""

import argparse
import re
import shlex
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import vapoursynth as vs
from clips import HEIGHT, ROOT, all_samples, angles, clip_of, clip_psnr, film, psnr, scratched
from vapoursynth import core

from vsbin.cli import run

RECIPES = (ROOT / "docs" / "recipes.md").read_text("utf-8")
SCRIPTS = dict(re.findall(r"^### (.+?)\n.*?```python\n(.*?)```", RECIPES, re.DOTALL | re.MULTILINE))


def test_each_job_is_one_command_that_parses():
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    commands = [parser.parse_args(shlex.split(line)) for line in re.findall(r"`vsbin run (.+?)`", RECIPES)]
    given = {name for command in commands for name, value in vars(command).items() if value}
    assert {"start", "end", "slow", "cluster", "fields", "input_fps", "encoder", "output_shutter"} <= given


def followed(heading, clip=None, **names):
    """The names that a recipe leaves."""
    names |= {"clip": clip, "core": core, "vs": vs}
    exec(SCRIPTS[heading], names)
    return names


def pan(times, **scene):
    return clip_of(film(times, velocity=(3, 1), **scene), vs.YUV420P8)


RAMP = np.cumsum([0, *np.linspace(1, 0, 23)])
# The source's rate, and the moments that the first output frames show.
RETIMINGS = {
    "Film to 60 fps, with its blur kept": (Fraction(24000, 1001), np.arange(6) * 0.4),
    "A lower rate, with even motion": (25, np.arange(6) * 25 / 24),
    "Slow motion": (24, np.arange(6) / 4),
    "A speed ramp, a freeze and a reverse": (24, RAMP[:6]),
    "Damaged frames": (24, range(12)),
}


@pytest.mark.parametrize("heading", RETIMINGS)
def test_a_recipe_shows_the_moments_that_it_says(heading):
    rate, moments = RETIMINGS[heading]
    source = pan(range(14)).std.AssumeFPS(fpsnum=rate.numerator, fpsden=rate.denominator)
    result = followed(heading, scratched(source, [3, 10, 11] if heading == "Damaged frames" else []))["clip"]
    assert result.fps == (Fraction(60000, 1001) if "60 fps" in heading else 24)
    assert clip_psnr(result[: len(moments)], pan(moments), 8) > 38


def test_a_chosen_look_blurs_for_half_a_frame():
    result = followed("A chosen look", pan(range(8)).std.AssumeFPS(fpsnum=60))["clip"]
    assert result.fps == 24
    assert clip_psnr(result[1], pan([2.5], shutter=1.25), 8) > clip_psnr(result[1], pan([2.5]), 8) + 4


def test_each_scene_has_its_own_settings():
    result = followed("Other settings for each scene", source := pan(range(10), shutter=0.75))["clip"]
    assert list(angles(result[14:18])) == [270, 270, 0, 0]
    assert np.array_equal(all_samples(result[16]), all_samples(source[8]))


def test_the_mask_protects_its_region_and_no_more():
    result = followed("A mask that protects a region", source := pan(range(3)))["clip"][1]
    assert np.array_equal(*(all_samples(each.std.Crop(top=HEIGHT - 14)) for each in (result, source[0])))
    assert clip_psnr(*(each.std.Crop(bottom=18) for each in (result, pan([0.5]))), 8) > 38


def test_animation_on_twos_moves_evenly():
    assert (
        clip_psnr(followed("Animation drawn on twos", pan([0, 0, 2, 2, 4]))["clip"][:8], pan(np.arange(8) / 2), 8) > 38
    )


def test_a_loop_moves_across_its_seam():
    def swing(times):
        return pan(4 + 2 * np.sin(2 * np.pi * (np.asarray(times) + 0.5) / 12), shutter=0.5)

    source = swing(range(12))
    result, shifted = (followed("A loop", each)["clip"] for each in (source, source[1:] + source[0]))
    assert result.num_frames == 24
    assert clip_psnr(result[-1], swing([11.5]), 8) > 34
    # The same loop, begun at its second frame, has the seam elsewhere.
    assert np.array_equal(all_samples(result[-1] + result[0]), all_samples(shifted[-3:-1]))


def test_frames_come_from_numpy_and_go_back():
    truth = (film(np.arange(6) / 2).transpose(0, 2, 3, 1) * 255).round().astype(np.uint8)
    doubled = followed("Frames from numpy", pictures=truth[::2])["doubled"]
    assert doubled.shape == truth.shape
    assert psnr(doubled[:5, 8:-8, 8:-8] / 255, truth[:5, 8:-8, 8:-8] / 255) > 36


def test_every_script_has_a_test():
    own = Path(__file__).read_text("utf-8")
    assert len(SCRIPTS) == RECIPES.count("### ")
    assert [heading for heading in SCRIPTS if f'"{heading}"' not in own] == []
