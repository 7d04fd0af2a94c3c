"""Scores every method on a clip, a frame at a time, so that memory does not grow with its length."""

import tempfile
from collections import deque
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from vsbin import Interpolate
from vsbin.errors import Refusal
from vsbin.evaluation import metrics
from vsbin.evaluation.baselines import baselines, clip_of, pixels_of
from vsbin.training.exposures import Exposed, Protocol, expose_clip
from vsbin.training.sources import Footage, Pixels

KINDS = ("source", "new")
FIGURES = ("psnr", "detail", "ssim", "brightness", "sharpness", "flicker", "motion_error")
OURS, TRUTH = "vsbin", "truth"
FEWEST_FRAMES = 4
SMALLEST_SIDE = 32
CROP = 160

Row = dict[str, Any]


@dataclass(frozen=True)
class Worst:
    frame: int
    psnr: float
    crops: dict[str, Pixels]


@dataclass
class ClipScores:
    name: str
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by method
    worst: dict[str, Worst] = field(default_factory=dict)  # vsbin's, by kind


def score_footage(footage: Footage, protocol: Protocol, arguments: dict[str, Any]) -> ClipScores:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        exposed = expose_clip(footage, protocol, Path(folder, "clip"))
        if len(exposed.blurry) < FEWEST_FRAMES:
            raise Refusal(
                f"{footage.path} gives {len(exposed.blurry)} blurry frames, and scoring needs {FEWEST_FRAMES}"
            )
        if min(exposed.blurry.shape[1:3]) < SMALLEST_SIDE:
            raise Refusal(f"{footage.path} is too small to score; frames need {SMALLEST_SIDE} pixels a side")
        return _score(str(footage.path), exposed, arguments)


def _score(name: str, exposed: Exposed, arguments: dict[str, Any]) -> ClipScores:
    source = clip_of(exposed.blurry)
    results = {method: run(source) for method, run in baselines().items()} | {OURS: Interpolate(source, **arguments)}
    scores = ClipScores(name, {method: [] for method in results})
    previous: dict[str, Pixels] = {}
    flows: deque[dict[str, metrics.Flow]] = deque(maxlen=2)
    # The first two frames only start the flows. The last two have no frame after them to work from.
    for n in tqdm(range(2 * len(exposed.blurry) - 3), Path(name).name):
        pictures = {method: pixels_of(clip.get_frame(n)) for method, clip in results.items()}
        truth = pictures[TRUTH] = np.array(exposed.sharp[n])
        if previous:
            flows.append({method: metrics.farneback(previous[method], picture) for method, picture in pictures.items()})
        if len(flows) == 2:
            for method, rows in scores.rows.items():
                errors = metrics.differential_flow(*([flow[which] for flow in flows] for which in (method, TRUTH)))
                temporal = {
                    "detail": metrics.detail(pictures[method], truth, previous[TRUTH]),
                    "flicker": metrics.flicker((previous[method], pictures[method]), (previous[TRUTH], truth)),
                    "motion_error": float(errors.mean()),
                    "motion_error_shares": metrics.length_shares(errors),
                }
                rows.append(
                    {"frame": n, "kind": KINDS[n % 2]} | metrics.frame_figures(pictures[method], truth) | temporal
                )
            _keep_if_worst(scores, pictures)
        previous = pictures
    return scores


def _keep_if_worst(scores: ClipScores, pictures: dict[str, Pixels]) -> None:
    row = scores.rows[OURS][-1]
    if row["kind"] in scores.worst and scores.worst[row["kind"]].psnr <= row["psnr"]:
        return
    error = metrics.grey(np.asarray(cv2.absdiff(pictures[OURS], pictures[TRUTH]), np.uint8)).astype(np.float32)
    centre = np.unravel_index(cv2.blur(error, (CROP // 2,) * 2).argmax(), error.shape)
    top, left = np.clip(np.subtract(centre, CROP // 2), 0, np.subtract(error.shape, CROP).clip(min=0))
    crops = {method: picture[top : top + CROP, left : left + CROP].copy() for method, picture in pictures.items()}
    scores.worst[row["kind"]] = Worst(row["frame"], row["psnr"], crops)


def summarise(clips: list[ClipScores], protocol: Protocol, arguments: dict[str, Any]) -> dict[str, Any]:
    """Each figure is the mean over frames, and then over clips."""

    def mean(method: str, figure: str, kinds: tuple[str, ...]) -> Any:
        by_clip = [np.mean([row[figure] for row in clip.rows[method] if row["kind"] in kinds], 0) for clip in clips]
        return np.mean(by_clip, 0).tolist()

    summary = {
        method: {kind: {figure: mean(method, figure, (kind,)) for figure in FIGURES} for kind in KINDS}
        | {
            "smoothness": [
                float(np.log(share)) if share else None for share in mean(method, "motion_error_shares", KINDS)
            ]
        }
        for method in clips[0].rows
    }
    frames = {clip.name: clip.rows for clip in clips}
    return {"protocol": asdict(protocol), "arguments": arguments, "summary": summary, "clips": frames}
