"""Bytes against turns, as a small SVG."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.support.report import megabytes

_COLOURS = "#0072b2", "#d55e00", "#e69f00", "#555555", "#009e73"


def draw(growth: Mapping[str, Mapping[int, int]], path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    largest_first = sorted(
        zip(growth.items(), _COLOURS, strict=True), key=lambda line: -max(line[0][1].values())
    )
    for (name, sizes), colour in largest_first:
        label = f"{name}\n{megabytes(sizes[max(sizes)])}"
        axes.plot(list(sizes), list(sizes.values()), color=colour, label=label)
    axes.set(xlabel="Turns of chat", ylabel="Bytes stored (log scale)", yscale="log", xlim=0)
    axes.yaxis.set_major_formatter(EngFormatter("B"))
    axes.minorticks_off()
    axes.grid(axis="y", color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, labelspacing=1.2)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "agentvisor"}):
        figure.savefig(path, metadata={"Date": None})
