"""Small clips whose truth is known."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import vapoursynth as vs
from vapoursynth import core

import vsbin

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder of shared footage is not beside the checkout")

# Tests that build engines keep to this size, in 4:2:0, so that they share them.
WIDTH, HEIGHT = 96, 64


def known_failure(reason, *values):
    return pytest.param(*values, marks=pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


@cache
def painting(seed=0):
    """Overlapping discs and boxes, twice the size that they are filmed at. RGB from 0.15 to 0.85."""
    rng = np.random.default_rng(seed)
    canvas = np.full((768, 768, 3), 128, np.uint8)
    tint = rng.uniform(-25, 25, 3)
    for radius in np.sort(rng.pareto(1.6, 3500).clip(max=14) * 5 + 4)[::-1].astype(int).tolist():
        x, y = rng.integers(768, size=2).tolist()
        colour = (rng.uniform(70, 185) + rng.normal(tint, 14)).clip(40, 215).tolist()
        if rng.random() < 0.6:
            cv2.circle(canvas, (x, y), radius, colour, -1, cv2.LINE_AA)
        else:
            cv2.rectangle(canvas, (x, y), (x + radius, y + 2 * radius), colour, -1)
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), 1.3)


def film(times, shutter=0.0, velocity=(6, 2), size=(WIDTH, HEIGHT), seed=0):
    """A pan over a painting, as (frames, 3, height, width). Times and the shutter are in frames."""

    def instant(time):
        shift = np.array([[2, 0, 2 * velocity[0] * time], [0, 2, 2 * velocity[1] * time]], float)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(painting(seed), shift, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    moments = ((np.arange(16) + 0.5) / 16 - 0.5) * shutter if shutter else [0]
    return np.stack([np.mean([instant(time + moment) for moment in moments], 0) for time in times]).transpose(
        0, 3, 1, 2
    )


def clip_of(frames, clip_format=vs.RGBS, fps=(24, 1), **resize):
    """From RGB arrays. YUV is BT.709 unless `resize` says otherwise."""
    count, _, height, width = frames.shape
    blank = core.std.BlankClip(width=width, height=height, format=vs.RGBS, length=count, fpsnum=fps[0], fpsden=fps[1])

    def fill(n, f):
        frame = f.copy()
        for plane in range(3):
            np.copyto(np.asarray(frame[plane]), frames[n, plane])
        return frame

    clip = blank.std.ModifyFrame(blank, fill)
    if core.get_video_format(clip_format).color_family != vs.RGB:
        resize = {"matrix": 1} | resize
    return clip if clip_format == vs.RGBS else clip.resize.Bicubic(format=clip_format, **resize)


def blurry_clip(length, clip_format=vs.YUV420P8, **scene):
    return clip_of(film(range(length), shutter=1.0, **scene), clip_format)


def interpolate(clip, **arguments):
    """Through the plugin, on the back end that has no engine to build."""
    return core.bin.Interpolate(clip, **({"backend": "torch"} | arguments))


def by_flow(clip, **arguments):
    """The quickest model, for what the filter does whichever it runs."""
    return interpolate(clip, model="flow", **arguments)


each_interface = pytest.mark.parametrize("function", [core.bin.Interpolate, vsbin.Interpolate], ids=["core", "typed"])


def as_users_run_it(clip, **arguments):
    """On the default back end, in its default precision."""
    return core.bin.Interpolate(clip, **arguments)


def frames_of(clip):
    """VapourSynth would collect garbage afterwards, which takes longer than most tests."""
    return clip.frames(collect_garbage=False)


def angles(clip):
    return np.array([frame.props["BinShutter"] for frame in frames_of(clip)])


def through_x264(clip, path, crf):
    with subprocess.Popen(
        ["ffmpeg", "-v", "error", "-i", "-", "-threads", "1", "-crf", str(crf), path], stdin=subprocess.PIPE
    ) as encoder:
        clip.output(encoder.stdin, y4m=True)
    return core.bs.VideoSource(str(path), cachemode=0, showprogress=False).std.SetFrameProps(_Matrix=1)


def samples(frame):
    """All of a frame's samples in one row, on a scale of 0 to 1."""
    top = 1 if frame.format.sample_type == vs.FLOAT else (1 << frame.format.bits_per_sample) - 1
    return np.concatenate([np.asarray(plane, float).ravel() for plane in frame]) / top


def all_samples(clip):
    return np.stack([samples(frame) for frame in frames_of(clip)])


def psnr(first, second):
    return -10 * np.log10(np.mean((first - second) ** 2) + 1e-12)


def clip_psnr(first, second, border=0):
    return psnr(*(all_samples(clip.std.Crop(*[border] * 4)) for clip in (first, second)))


def with_props(clip, index, **props):
    return clip.std.FrameEval(lambda n: clip.std.SetFrameProps(**props) if n == index else clip)


def scratched(clip, numbers):
    """These frames fail to decode."""

    def fail(n, f):
        if n in numbers:
            raise ValueError("the disc is scratched")
        return f

    return clip.std.ModifyFrame(clip, fail)


def tool(name):
    return str(Path(sys.executable).with_name(name))


def run(*command, **options):
    """Returns stdout, and shows stderr if the command fails."""
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def write_video(path, frames, *options, fps=24):
    pixels = (frames.transpose(0, 2, 3, 1) * 255).round().astype(np.uint8)
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{frames.shape[3]}x{frames.shape[2]}", "-r", fps, "-i", "-"]
    run("ffmpeg", "-v", "error", *raw, "-pix_fmt", "yuv420p", "-crf", 6, *options, path, input=pixels.tobytes())
    return path


def write_frames(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.png"), np.uint8(np.round(frame.transpose(1, 2, 0)[..., ::-1] * 255)))
    return folder
