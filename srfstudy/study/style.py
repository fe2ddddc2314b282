"""The one plot style. Workers import it too, so matplotlib loads only when it is used."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
)  # fmt: skip
GREY, INK = "#8A8F98", "#1F2328"
WIDTH = 9.0
DPI = 130

# A method looks the same in every figure. Its name is matched by its start, the first match first.
_LOOKS = {
    "Weighted SRF": (RED, "D"),
    "Adaptive SRF": (GREEN, "o"),
    "SRF-II, in-sample": (SKY, "s"),
    "SRF-II": (BLUE, "s"),
    "SRF-I": (SKY, "v"),
    "SRF": (BLUE, "s"),
    "Random Forest": (ORANGE, "^"),
    "GP-ARD": (INK, "x"),
    "Feature machine": (PURPLE, "*"),
    "Boosted trees": ("#8C6D31", "v"),
    "Relu": (GREY, "<"),
    "NN": (GREY, ">"),
    "Dense": (GREY, "v"),
    "Equal weights": ("#8C6D31", "^"),
    "Slides' rule": ("#5E3C99", "s"),
    "Aimed rule": ("#17A5B5", "o"),
}
_OTHER_LOOK = (PURPLE, "P")

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#ECECEC",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
}


def figure(
    rows: int = 1, columns: int = 1, *, width: float = WIDTH, height: float = 3.2, **options: Any
) -> tuple["Figure", Any]:
    """Make a figure in the study's style, as `matplotlib.pyplot.subplots` would.

    It bypasses pyplot, so it needs no backend and shows only when it is passed to `Run.figure`.

    Parameters
    ----------
    rows, columns : int, default=1
        Of the grid of panels.
    width, height : float, optional
        In inches. The default width fills a report's column.
    **options
        For `matplotlib.figure.Figure.subplots`, such as ``sharey``.

    Returns
    -------
    figure : matplotlib.figure.Figure
        The whole.
    axes : Axes or ndarray of Axes
        The panels.
    """
    from matplotlib import rcParams, rcsetup
    from matplotlib.figure import Figure

    rcParams.update(_STYLE | {"axes.prop_cycle": rcsetup.cycler(color=COLOURS)})
    canvas = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
    return canvas, canvas.subplots(rows, columns, **options)


def look_of(method: str) -> dict[str, str]:
    """Give a method its colour and its marker.

    Parameters
    ----------
    method : str
        Its name in the results. Any that the study does not know is purple.

    Returns
    -------
    dict
        ``color`` and ``marker``, as in ``axes.plot(x, y, **look_of("SRF-II"))``.
    """
    looks = (look for start, look in _LOOKS.items() if method.startswith(start))
    colour, marker = next(looks, _OTHER_LOOK)
    return {"color": colour, "marker": marker}


def plain_log_ticks(axis: Any, *, dense: bool = True) -> None:
    """Label a logarithmic axis with ordinary numbers, as 0.3 and 1,000.

    Parameters
    ----------
    axis : matplotlib.axis.Axis
        Such as ``axes.xaxis``, after its limits are set.
    dense : bool, default=True
        False gives fewer ticks, for a narrow panel.
    """
    from matplotlib import ticker

    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low) * (1 if dense else 1.5)
    if high / low < 4:  # Too short a range for ticks at 1, 2 and 5.
        axis.set_major_locator(ticker.MaxNLocator(5 if dense else 3))
    else:
        steps = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 2.8 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7 if dense else 5))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_locator(ticker.NullLocator())
