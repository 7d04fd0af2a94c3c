"""The report as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from vsbin.evaluation.scoring import OURS, ClipScores
from vsbin.training.sources import Pixels


def render_page(report: dict[str, Any], clips: list[ClipScores]) -> str:
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    smoothness = {method: list(enumerate(figures["smoothness"]))[1:] for method, figures in report["summary"].items()}
    return template.render(
        report=report,
        clips=clips,
        smoothness_plot=_plot(smoothness, "s, pixels of motion error", "M(s)"),
        psnr_plot=_psnr_plot,
        picture=_picture,
    )


def _psnr_plot(clip: ClipScores) -> str:
    lines = {method: [(row["frame"], row["psnr"]) for row in rows] for method, rows in clip.rows.items()}
    return _plot(lines, "output frame (even: source, odd: new)", "PSNR, dB")


def _plot(lines: Mapping[str, Sequence[tuple[int, float | None]]], x_label: str, y_label: str) -> str:
    figure = Figure((9, 3), layout="constrained")
    axes = figure.subplots()
    for method, points in lines.items():
        axes.plot(*np.array(points, float).T, label=method, marker=".", linewidth=2.5 if method == OURS else 1)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return _inline(file)


def _picture(pixels: Pixels) -> str:
    file = io.BytesIO()
    imsave(file, pixels, format="png")
    return _inline(file)


def _inline(png: io.BytesIO) -> str:
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
