"""The processes together: fitting them, repeating that in folds, and reading new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS, assign_folds
from srfstudy.adaptive.encoding import NUMBER, Encoding
from srfstudy.adaptive.likelihoods import Classes, Likelihood
from srfstudy.adaptive.process import Fit, Process, Training, fit_process
from srfstudy.adaptive.recipes import isotropic_recipe, mondrian_recipe, smooth_recipe
from srfstudy.adaptive.settings import SETTINGS

MEMBERS = SMOOTH, MONDRIAN, ISOTROPIC = "smooth", "mondrian", "isotropic"
# By member, the mean of z and its variance without the noise, shape (2, n_rows, n_outputs).
Moments = dict[str, Matrix]
LONG_TABLE = SETTINGS.exact_sites * N_FOLDS // (N_FOLDS - 1)
# Where a trend is read, on the way from the data's centre (0) to their edge (1).
STATIONS = np.array([1, 0.25, -0.5])


def fit_members(
    training: Training, likelihoods: tuple[Likelihood, Likelihood], without: frozenset[str]
) -> dict[str, Fit]:
    """The smooth process, with the first likelihood; then the others, with the second."""
    (first, second), is_classes = likelihoods, isinstance(likelihoods[0], Classes)
    without |= {"tilt"} if is_classes else set()  # It would fade the regions of one class.
    smooth = fit_process(smooth_recipe(without), first, training, with_variances=not is_classes)
    fits, kept = {SMOOTH: smooth}, replace(training, support=smooth.process.covariance.support)
    if MONDRIAN not in without and kept.support.any():
        fits[MONDRIAN] = fit_process(mondrian_recipe(without), second, kept)
    if ISOTROPIC not in without and len(training.rows) <= LONG_TABLE:
        recipe = mondrian_recipe if is_classes else isotropic_recipe
        fits[ISOTROPIC] = fit_process(recipe(without | {"relevance"}), second, training)
    return fits


def search_folds(training: Training, y: Vector, *, is_classes: bool) -> tuple[Vector, list[Vector]]:
    """Masks of the sites for the main search, and of those to hide from each of its repeats.

    A long table needs no repeat, since the main search can spare a fold. Nor do a few hundred
    labels, on which the search's optimism no longer shows in the probabilities.
    """
    blocks, rng = training.blocks[:, None], np.random.default_rng(training.seed)
    count = int(np.ceil(SETTINGS.folded_sites / len(y)))
    if blocks.max() >= LONG_TABLE:
        return assign_folds(blocks, y, rng) > 0, []
    if not blocks.any() or (is_classes and count <= 3):
        return training.searched, []
    folds = assign_folds(blocks, y, rng, n_folds=min(max(count, 2), N_FOLDS))
    return training.searched, [folds == fold for fold in np.unique(folds)]


@dataclass(frozen=True)
class HeldOut:
    """What calibration learns from."""

    members: Matrix  # For each site, each member's prediction without that site's group.
    is_tested: Vector  # Where the search, too, was blind to that group.
    fits: dict[str, Fit]
    training: Training
    column_variances: Vector  # The variance of z that each column brings.

    @property
    def gap_variances(self) -> Vector:
        """What a gap hides, in the columns that had one. A first gap is averaged over instead."""
        return self.column_variances * np.isnan(self.training.rows).any(axis=0)


@dataclass(frozen=True)
class Rows:
    """New rows `X`, and what the processes say of them."""

    X: Matrix
    encoding: Encoding
    processes: dict[str, Process]

    @cached_property
    def sites(self) -> Vector:
        """Each row's index into the sites with replicates, or -1."""
        return self.encoding.known_sites(self.X)

    @cached_property
    def moments(self) -> Moments:
        """Those of a mixture over the fillings of a first gap, or those of a known site."""
        rows, starts = self.encoding.completed(self.X)
        scores, counts, found = self.encoding(rows), np.diff(starts, append=len(rows)), {}
        for name, process in self.processes.items():
            means, variances = process.moments(scores)
            mean = np.add.reduceat(means, starts) / counts[:, None]
            spread = variances + (means - mean.repeat(counts, axis=0)) ** 2
            variance = np.add.reduceat(spread, starts) / counts[:, None] + process.effects
            found[name] = np.array([mean, variance])
            found[name][:, self.sites >= 0] = process.known[:, self.sites[self.sites >= 0]]
        return found

    def gaps(self, variances: Vector) -> Vector:
        """The sum of the columns' `variances` over each row's gaps; 0 at a known site."""
        return np.isnan(self.X) @ variances * (self.sites < 0)

    def trend_errors(self, means: Callable[[Moments], Vector]) -> Vector:
        """How far `means` may be off beyond the data; 0 within them.

        A parabola continues the fit along the line from the data's centre to the row. The error is
        what separates that parabola from its own tangent at the edge, and from the fit.
        """
        encoding, scores, errors = self.encoding, self.encoding(self.X), np.zeros(len(self.X))
        used = np.any([process.covariance.support for process in self.processes.values()], axis=0)
        low, high = encoding.scaling(encoding.ranges)
        moving = used & (encoding.kinds == NUMBER) & (low < 0) & (high > 0)
        shares = scores[:, moving] / np.where(scores > 0, high, low)[:, moving]
        reach = shares.max(axis=1, initial=0)
        if not (beyond := reach > 1).any():
            return errors
        scores, reach = scores[beyond], reach[beyond]
        moved = [np.where(moving, scores * (at / reach)[:, None], scores) for at in STATIONS]
        points = np.vstack([*moved, scores])
        found = means({name: each.means(points) for name, each in self.processes.items()})
        *on_the_way, fit = found.reshape(-1, len(scores))
        bend, slope, edge = np.polyfit(STATIONS - 1, on_the_way, 2)
        # Past one more range of the data, it goes on as a line.
        curving = bend * (reach - 1) * np.minimum(reach - 1, 2)
        errors[beyond] = np.abs([curving, edge + slope * (reach - 1) + curving - fit]).max(axis=0)
        return errors
