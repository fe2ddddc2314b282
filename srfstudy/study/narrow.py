"""The form of a figure that a report shows on a phone."""

import io
import warnings
from base64 import b64encode
from typing import TYPE_CHECKING, Any

import cloudpickle

from srfstudy.study.style import with_palette

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NARROW_WIDTH = 4.2  # Inches. On a phone, type then keeps nearly its size.


def narrow_png(wide: "Figure") -> str:
    """The stacked figure in base 64, or nothing if it has none."""
    full = io.BytesIO()
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            narrow = stacked(wide)
            if narrow is None:
                return ""
            narrow.savefig(full, format="png")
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
    for unused in set(narrow.axes) - set(panels):
        unused.remove()
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
        axes.tick_params(labelleft=True, labelbottom=True)
        axes.set_xlabel(axes.get_xlabel(), wrap=True)
    for legend in list(narrow.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        legend.remove()
        narrow.legend(legend.legend_handles, labels, loc="outside lower center", ncols=2)
    return narrow
