"""Pictures of the inside of a fitted `SRFRegressor`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import r2_score

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.srf.regressor import SRFRegressor
from srfstudy.study import style


def score_table(models: dict[str, SRFRegressor], X: Matrix, y: Vector) -> pd.DataFrame:
    """Each fitted model's chosen settings and its scores on (X, y)."""
    rows = {}
    for name, model in models.items():
        predicted = model.predict(X)
        rows[name] = {
            "Bandwidth": model.bandwidth_,
            "Ridge": model.ridge_,
            "Test MSE": np.mean((predicted - y) ** 2),
            "Test R²": r2_score(y, predicted),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def plot_search(model: SRFRegressor) -> Figure:
    """The held-out error along the ridge for each bandwidth, with the choice circled."""
    search = model.search_
    if search is None:
        raise ValueError('Nothing was searched: set bandwidth or ridge to "auto".')
    figure, axes = style.figure(width=7, height=3.2)
    for bandwidth, *curve in zip(search.bandwidths, search.ridges, search.errors, strict=True):
        axes.loglog(*curve, label=f"{bandwidth:g}")
    best = np.nanmin(search.errors)
    axes.plot(model.ridge_, best, "o", ms=10, mfc="none", color=style.INK)
    axes.set(xlabel="Ridge", ylabel="Held-out MSE", ylim=(best / 1.4, 2.5 * search.errors[0, 0]))
    style.plain_log_ticks(axes.yaxis)
    axes.legend(title="Bandwidth", loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def plot_ridge_functions(model: SRFRegressor, X: Matrix, y: Vector, n_shown: int = 4) -> Figure:
    """The heaviest directions: each one's entries, over its ridge function and the data."""
    heaviest = np.argsort(-model.direction_importances_)[:n_shown]
    projections, features = model.projections(X), model.ridge_functions(X)
    figure, grid = style.figure(
        2, len(heaviest), height=4, sharey="row", height_ratios=[1, 2], squeeze=False
    )
    for (above, below), j in zip(grid.T, heaviest, strict=True):
        above.bar(np.arange(1, X.shape[1] + 1), model.directions_[j], color=style.GREY)
        above.set(title=f"Direction {j}, weight {model.weights_[j]:.2g}", xlabel="Input")
        above.locator_params(axis="x", integer=True)
        order = np.argsort(projections[:, j])
        below.plot(projections[:, j], y, ".", color=style.GREY, alpha=0.4, ms=3)
        below.plot(projections[order, j], features[order, j], color=style.BLUE)
        below.set(xlabel="Projection")
    grid[0, 0].set(ylabel="Entry")
    grid[1, 0].set(ylabel="y")
    return figure


def plot_second_layer(model: SRFRegressor, X: Matrix, y: Vector) -> Figure:
    """The blocks' weights, and the link drawn through the rows (X, y)."""
    figure, (left, right) = style.figure(1, 2, height=3.0, width_ratios=[2, 3])
    blocks = np.arange(1, len(model.block_weights_) + 1)
    left.bar(blocks, model.block_weights_, color=style.BLUE)
    left.set(title="Block weights", xlabel="Block", ylabel=r"$\beta$", xticks=blocks)
    index = model.index(X)
    along = np.linspace(index.min(), index.max(), 200)
    right.plot(index, y, ".", color=style.GREY, alpha=0.5, ms=3)
    right.plot(along, model.link(along), color=style.BLUE)
    right.set(title="Link", xlabel="Weighted sum of the blocks' predictions", ylabel="y")
    return figure
