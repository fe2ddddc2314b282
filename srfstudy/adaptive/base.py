"""What the adaptive regressor and classifier share: reading rows, and inspecting the processes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from tqdm import tqdm

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.memory import require_memory
from srfstudy.adaptive.columns import Column, as_matrix, marked_as_labels, read_cells
from srfstudy.adaptive.design import NUMBER
from srfstudy.adaptive.encoding import Encoding
from srfstudy.adaptive.likelihoods import Likelihood
from srfstudy.adaptive.process import Fit, Process, Training, basis_size, fit_process
from srfstudy.adaptive.recipes import INGREDIENTS, mondrian_recipe, smooth_recipe
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.sites import Observations, checked_weights, gather, group_codes

BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Table:
    """The rows given to `fit`, gathered. `row_sites` is -1 for a row of zero weight."""

    sites: Matrix
    row_sites: Vector
    observations: Observations
    usual_weight: float
    training: Training


class AdaptiveSRF(BaseEstimator):
    """Base class; a subclass gives the processes their likelihoods, and joins their predictions."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "random_state": ["random_state"],
        "max_directions": [Interval(Integral, 2, None, closed="left")],
        "without": [tuple, list],
        "verbose": ["verbose"],
        "categorical_features": [StrOptions({"from_dtype"}), "array-like", None],
    }

    def __init__(
        self,
        random_state: Any = None,
        *,
        max_directions: int = 4096,
        without: Sequence[str] = (),
        verbose: bool = False,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.random_state = random_state
        self.max_directions = max_directions
        self.without = without
        self.verbose = verbose
        self.categorical_features = categorical_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def project(self, X: Any) -> Matrix:
        """The rows' positions along `directions_`, shape (n_samples, n_leading)."""
        batches = self._batches(X)
        design, process = self._encoding.design, self._processes[0]
        axes = self.directions_[:, design.columns] * (design.kinds == NUMBER)
        return np.vstack([process.inputs(self._encoding(rows)) @ axes.T for _, rows in batches])

    def _gather(
        self,
        X: Any,
        y: ArrayLike | None,
        sample_weight: Any,
        groups: Any,
        encode: Callable[[Vector], Vector],
    ) -> Table:
        """Check the arguments of `fit`, and learn the encoding; `encode` makes numbers of y."""
        self._validate_params()
        if unknown := [w for w in self.without if w not in INGREDIENTS]:
            raise ValueError(f"without={unknown} is unknown; choose from {list(INGREDIENTS)}.")
        cells = read_cells(X)
        validate_data(self, X, y, skip_check_array=True)
        target, n_rows = column_or_1d(y, warn=True), len(cells[0].values)
        if len(target) != n_rows:
            raise ValueError(f"y has {len(target)} rows, and X has {n_rows}.")
        weights, codes = checked_weights(sample_weight, n_rows), group_codes(groups, n_rows)
        used = weights > 0
        if used.sum() < 2:
            raise ValueError("X has only 1 sample of any weight; at least 2 are needed.")
        cells = [replace(column, values=column.values[used]) for column in cells]
        marks = marked_as_labels(cells, self.categorical_features)
        columns = [Column.of(each, mark) for each, mark in zip(cells, marks, strict=True)]
        rows, codes = as_matrix(columns, cells), np.unique(codes[used], return_inverse=True)[1]
        if groups is not None and not codes.any():
            raise ValueError("groups holds one group, which says nothing about a new group.")
        # Groups of one row each add nothing to the noise.
        is_grouped = groups is not None and codes.max() + 1 < len(codes)
        first, row_sites, seen = gather(
            rows, encode(target[used]), weights[used], codes * is_grouped
        )

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        sites = rows[first]
        self._encoding = Encoding.of(
            sites, columns, rng, recur=seen.has_replicates and not is_grouped
        )
        terms, size = self._encoding.design.terms, basis_size(len(sites), int(self.max_directions))
        needed = (5 if size == len(sites) else 10) * size**2 + 16 * len(terms) * max(size, 500)
        require_memory(8.0 * needed, lower="max_directions, or the number of columns")
        training = Training(
            lambda chosen: self._encoding(sites[chosen]),
            terms,
            np.full(len(terms), np.ptp(seen.y) > 0),
            codes[first] if is_grouped else None,
            int(self.max_directions),
            rng,
        )
        places = np.full(n_rows, -1)
        places[used] = row_sites
        return Table(sites, places, seen, float(np.median(weights[used])), training)

    def _fit_processes(
        self, table: Table, smooth: Likelihood, mondrian: Likelihood, *, with_variances: bool
    ) -> list[Fit]:
        """The smooth process, then the Mondrian one on the inputs that the first has kept."""
        without, training = frozenset(self.without), table.training
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(total=4, bar_format=layout, disable=not self.verbose) as bar:
            recipe = smooth_recipe(without)
            fits = [fit_process(recipe, smooth, training, with_variances=with_variances)]
            bar.update(3)
            training = replace(training, support=fits[0].process.covariance.support)
            if "mondrian" not in without and training.support.any():
                # On labels a tilt would fade the regions of one class, and overfit.
                recipe = mondrian_recipe(without | {"tilt"} if is_classifier(self) else without)
                fits.append(fit_process(recipe, mondrian, training, with_variances=False))
            bar.update(1)
        self._processes = [fit.process for fit in fits]
        self.n_rounds_ = fits[0].n_rounds
        self.n_directions_ = len(fits[0].process.posterior.basis)
        return fits

    def _summarise(self, table: Table, weights: Vector, trust: float) -> None:
        """Describe the processes, mixed by `weights`, through their slopes between the sites."""
        design, rng = self._encoding.design, table.training.rng
        weights = weights * (trust > 0 or len(self._encoding.sites) > 0)
        count = min(SETTINGS.summary_rows, 1 + BATCH_CELLS // (4 * len(design.terms)))
        pairs = rng.integers(len(table.sites), size=(2, count))
        ends, shares = [self._encoding(table.sites[rows]) for rows in pairs], rng.random(count)
        every, steepness = [], np.zeros(len(design.terms))
        for process, weight in zip(self._processes, weights, strict=True):
            # At the sites themselves, a flag's or a grid's slopes could all be zero.
            first, second = (process.inputs(scores) for scores in ends)
            every.append(process.slopes(first + shares[:, None] * (second - first)))
            # Mean sizes, since squares would overrate a steep step.
            sizes = np.sqrt((np.abs(every[-1]).mean(axis=1) ** 2).sum(axis=0))
            steepness += weight * sizes * process.posterior.basis.std(axis=0)
        used = self._processes[0].covariance.support & weights.any()
        self._steepness = steepness
        self.support_ = np.bincount(design.columns, used) > 0
        importances = np.bincount(design.columns, steepness**2)
        self.feature_importances_ = importances / (importances.sum() or 1.0)

        is_number = (design.kinds == NUMBER) & used
        slopes = every[0].reshape(-1, len(used))
        _, singular, axes = np.linalg.svd(slopes[:, is_number], full_matrices=False)
        axes, singular = axes[: SETTINGS.most_leading], singular[: SETTINGS.most_leading]
        self.directions_ = np.zeros((len(axes), self.n_features_in_))
        for direction, axis in zip(self.directions_, axes, strict=True):
            direction[design.columns[is_number]] = axis * np.sign(axis[np.abs(axis).argmax()])
        self.direction_importances_ = singular**2 / ((slopes**2).sum() or 1.0)

    def _batches(self, X: Any) -> Iterator[tuple[slice, Matrix]]:
        """New rows, checked against those of the fit, as floats and a few at a time."""
        check_is_fitted(self, "support_")
        cells = read_cells(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        rows = as_matrix(self._encoding.columns, cells)
        size = BATCH_CELLS // max(self.n_directions_, 4 * len(self._steepness), 256)
        return ((part, rows[part]) for part in chunks(len(rows), size))

    def _moments(self, process: Process, X: Matrix) -> Matrix:
        """The mean of z and its variance without the noise, shape (2, n_rows, n_outputs)."""
        rows, starts = self._encoding.completed(X)
        means, variances = process.moments(self._encoding(rows))
        counts = np.diff(starts, append=len(rows))
        mean = np.add.reduceat(means, starts) / counts[:, None]
        spread = variances + (means - mean.repeat(counts, axis=0)) ** 2
        variance = np.add.reduceat(spread, starts) / counts[:, None] + process.effects
        moments, known = np.array([mean, variance]), self._encoding.known_sites(X)
        moments[:, known >= 0] = process.known[:, known[known >= 0]]
        return moments
