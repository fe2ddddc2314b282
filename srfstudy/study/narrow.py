"""The form of a figure that a report shows on a phone."""

import io
import warnings
from base64 import b64encode
from itertools import combinations
from typing import TYPE_CHECKING, Any

import cloudpickle

from srfstudy.study.pictures import with_palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

NARROW_WIDTH = 4.2  # Inches. On a phone, type then keeps nearly its size.
SLACK = 2  # Pixels. The box of a text is a little larger than its ink.


def narrow_png(wide: "Figure") -> str:
    """The stacked figure in base 64, or nothing if it has none that can be read."""
    full = io.BytesIO()
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            narrow = stacked(wide)
            if narrow is None:
                return ""
            narrow.savefig(full, format="png")
            if is_cut(narrow) or any(map(is_overprinted, narrow.axes)):
                return ""
    except Exception:  # Labels that leave a panel no room, or a reader's artist that has no copy.
        return ""
    return b64encode(with_palette(full.getvalue())).decode()


def stacked(wide: "Figure") -> "Figure | None":
    """A copy for a phone, with its panels one under another and each with its own labels.

    None if the figure is narrow already, or is more than a plain grid, as with a colour bar.
    """
    places = [axes.get_subplotspec() for axes in wide.axes]
    grids = {place.get_gridspec() if place else None for place in places}
    is_grid = len(grids) == 1 and None not in grids and len(set(places)) == len(places)
    in_our_style = wide.get_constrained_layout() and wide.canvas.manager is None  # Not pyplot's.
    if not is_grid or not in_our_style or wide.get_figwidth() < 1.3 * NARROW_WIDTH:
        return None

    # A deep copy would keep callbacks that change the original.
    narrow: Any = cloudpickle.loads(cloudpickle.dumps(wide))
    panels = [axes for axes in narrow.axes if axes.axison]
    grid = narrow.add_gridspec(len(panels), 1)
    n_rows, _ = narrow.axes[0].get_gridspec().get_geometry()
    narrow.set_size_inches(NARROW_WIDTH, len(panels) * wide.get_figheight() / n_rows)
    legends = list(narrow.legends)
    for unused in [axes for axes in narrow.axes if not axes.axison]:
        if unused.get_legend():  # A spare panel often holds the legend of them all.
            legends.append(unused.get_legend())
        unused.remove()
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
        _label_in_full(axes)
    for legend in legends:
        _move_below(narrow, legend)
    return narrow


def _label_in_full(axes: "Axes") -> None:
    """Give a panel the labels that it shared with its row, and let long ones wrap."""
    axes.tick_params(labelleft=True, labelbottom=True)
    shared = [other.get_ylabel() for other in axes.get_shared_y_axes().get_siblings(axes)]
    axes.set_ylabel(axes.get_ylabel() or max(shared, key=len))
    axes.set_xlabel(axes.get_xlabel(), wrap=True)
    axes.set_title(axes.get_title("left"), loc="left", wrap=True)


def _move_below(figure: "Figure", legend: "Legend") -> None:
    """Set a legend under the panels, in two columns if they fit."""
    handles: Any = legend.legend_handles
    labels = [text.get_text() for text in legend.get_texts()]
    options: dict[str, Any] = {
        "loc": "outside lower center",
        "title": legend.get_title().get_text(),
    }
    legend.remove()
    moved = figure.legend(handles, labels, ncols=2, **options)
    if moved.get_window_extent().width > figure.bbox.width:
        moved.remove()
        figure.legend(handles, labels, ncols=1, **options)


def is_cut(figure: "Figure") -> bool:
    """Whether a label of a drawn figure runs off its left or right edge."""
    drawn = figure.get_tightbbox().transformed(figure.dpi_scale_trans)
    return drawn.x0 < -SLACK or drawn.x1 > figure.bbox.width + SLACK


def is_overprinted(axes: "Axes") -> bool:
    """Whether a drawn panel is too narrow for the labels along it, or for the texts inside it."""
    low, high = sorted(axes.get_xlim())
    ticks = [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
    # The boxes of slanted labels overlap even where their letters do not.
    texts = [text for text in [*ticks, *axes.texts] if text.get_rotation() % 90 == 0]
    boxes = [text.get_window_extent().padded(-SLACK) for text in texts if text.get_text()]
    return any(one.overlaps(other) for one, other in combinations(boxes, 2))
