"""What the adaptive regressor and classifier share: reading rows, fitting and calibrating."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from tqdm import tqdm

from srfstudy._numerics.arguments import check_count, require_memory, seed_of
from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.adaptive.columns import Column, as_matrix, marked_as_labels, read_cells
from srfstudy.adaptive.encoding import NUMBER, Encoding
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, HeldOut, Rows, fit_members, search_folds
from srfstudy.adaptive.inspection import principal_directions, slopes_of, steepness
from srfstudy.adaptive.likelihoods import Likelihood
from srfstudy.adaptive.process import Fit, Training, basis_size
from srfstudy.adaptive.recipes import INGREDIENTS
from srfstudy.adaptive.sites import Observations, checked_weights, gather, group_codes

BATCH_CELLS = 2**21
# The members' likelihoods, and what makes an uncalibrated target of their fits.
Task = tuple[tuple[Likelihood, Likelihood], Callable[[dict[str, Fit]], Any]]


@dataclass(frozen=True)
class Draft:
    """One search, with what calibration needs of it. `row_sites` is -1 at zero weight."""

    training: Training
    row_sites: Vector
    folds: list[Vector]
    task: Task
    fits: dict[str, Fit]

    def left_out(self, fits: dict[str, Fit]) -> Matrix:
        """The members' predictions of each site, from the other groups."""
        return self.task[1](fits).members({name: fit.moments for name, fit in fits.items()})


class AdaptiveSRF(BaseEstimator, ABC):
    """Base class; a subclass gives the processes their likelihoods, and joins their predictions."""

    magnifies_rounding = True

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

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to a table, and calibrate on the same search repeated in folds.

        Parameters
        ----------
        X : array, or pandas, polars or Arrow frame, of shape (n_samples, n_features)
            Numbers, labels, booleans, dates and durations, with gaps.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            The inverse of each row's noise variance, up to a factor; or its exposure; or for
            classes, how much it counts. A row of weight 0 is left out.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label share a random effect. Predictions are then for a new group.
        """
        with tqdm(desc="searches", total=1, disable=not self.verbose) as bar:
            draft = self._search(X, y, sample_weight, groups)
            members, bar.total = draft.left_out(draft.fits), 1 + len(draft.folds)
            bar.update()
            for fold in draft.folds:
                training = replace(draft.training, searched=~fold)
                fits = fit_members(training, draft.task[0], frozenset(self.without))
                members[fold] = draft.left_out(fits)[fold]
                bar.update()
        self._calibrate(draft, members, ~draft.training.searched)
        self.__dict__.pop("_draft", None)
        return self

    @one_blas_thread()
    def fit_once(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `fit` without its folds, for a caller who has folds of their own.

        Until `calibrate`, the model trusts errors that its search has seen, so on a small table it
        is too sure of itself.
        """
        self._draft = draft = self._search(X, y, sample_weight, groups)
        return self._calibrate(draft, draft.left_out(draft.fits), ~draft.training.searched)

    @one_blas_thread()
    def predict_members(self, X: Any) -> Matrix:
        """After `fit_once`, each process's predictions, for `calibrate`; NaN at a known site."""
        check_is_fitted(self, "_draft", msg="Call fit_once before predict_members.")
        processes = {name: fit.process for name, fit in self._draft.fits.items()}
        target, parts = self._draft.task[1](self._draft.fits), []
        for _, rows in self._batches(X):
            parts.append(target.members(replace(rows, processes=processes).moments))
            parts[-1][rows.sites >= 0] = np.nan
        return np.concatenate(parts)

    @one_blas_thread()
    def calibrate(self, held_out: ArrayLike) -> Self:
        """After `fit_once`, set the members' weights and the intervals or probabilities.

        Parameters
        ----------
        held_out : array-like
            For each training row, `predict_members` of a model that saw neither it nor its group.
            Rows that hold a NaN are skipped.
        """
        check_is_fitted(self, "_draft", msg="Call fit_once before calibrate.")
        draft, given = self._draft, np.asarray(held_out, dtype=float)
        members, is_tested = draft.left_out(draft.fits), np.zeros(len(draft.training.rows), bool)
        if given.shape != (shape := (len(draft.row_sites), *members.shape[1:])):
            raise ValueError(f"held_out has shape {given.shape}, and must have {shape}.")
        usable = np.isfinite(given).reshape(len(given), -1).all(axis=1) & (draft.row_sites >= 0)
        members[draft.row_sites[usable]], is_tested[draft.row_sites[usable]] = given[usable], True
        return self._calibrate(draft, members, is_tested)

    def project(self, X: Any) -> Matrix:
        """The rows' positions along `directions_`, shape (n_samples, n_leading)."""
        batches = self._batches(X)
        encoding, process = self._encoding, self._processes[SMOOTH]
        axes = self.directions_[:, encoding.sources] * (encoding.kinds == NUMBER)
        return np.vstack([process.inputs(encoding(rows.X)) @ axes.T for _, rows in batches])

    @abstractmethod
    def _encode(self, y: Vector) -> Vector:
        """Check the targets, and make numbers of them."""

    @abstractmethod
    def _task(self, seen: Observations) -> Task: ...

    def _search(self, X: Any, y: ArrayLike, sample_weight: Any, groups: Any) -> Draft:
        check_count("max_directions", self.max_directions, 2)
        if unknown := [w for w in self.without if w not in INGREDIENTS]:
            unknown = [self.without] if isinstance(self.without, str) else unknown
            raise ValueError(f"without={unknown} is unknown; list some of {list(INGREDIENTS)}.")
        training, row_sites, seen = self._read(X, y, sample_weight, groups)
        size = basis_size(len(training.rows), training.most_basis)
        squares = (5 if size == len(training.rows) else 10) * size**2
        n_floats = squares + 16 * len(training.support) * max(size, 500)
        require_memory(8.0 * n_floats, lower="max_directions, or the number of columns")
        searched, folds = search_folds(training, seen.means(seen.y), is_classes=is_classifier(self))
        training = replace(training, searched=searched)
        task = self._task(seen)
        fits = fit_members(training, task[0], frozenset(self.without))
        return Draft(training, row_sites, folds, task, fits)

    def _read(
        self, X: Any, y: ArrayLike, sample_weight: Any, groups: Any
    ) -> tuple[Training, Vector, Observations]:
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
        target = self._encode(target[used])
        columns = [Column.of(each, mark, target) for each, mark in zip(cells, marks, strict=True)]
        rows, codes = as_matrix(columns, cells), np.unique(codes[used], return_inverse=True)[1]
        if groups is not None and not codes.any():
            raise ValueError("groups holds one group, which says nothing about a new group.")
        # Groups of one row each add nothing to the noise.
        is_grouped = groups is not None and codes.max() + 1 < len(codes)
        row_sites = np.full(n_rows, -1)
        first, row_sites[used], seen = gather(rows, target, weights[used], codes * is_grouped)
        rows, seed = rows[first], seed_of(self.random_state)
        encoding = Encoding.of(rows, columns, seed, recur=seen.has_replicates and not is_grouped)
        support = np.full(len(encoding.kinds), np.ptp(seen.y) > 0)
        site_groups, most = codes[first] if is_grouped else None, int(self.max_directions)
        searched = np.full(len(rows), True)
        return Training(encoding, rows, site_groups, searched, support, most, seed), row_sites, seen

    def _calibrate(self, draft: Draft, members: Matrix, is_tested: Vector) -> Self:
        """Fit the target's law to the `members`' held-out predictions, and describe the result."""
        training, fits, encoding = draft.training, draft.fits, draft.training.encoding
        slopes = {name: slopes_of(fit.process, training) for name, fit in fits.items()}
        sizes = {name: steepness(fit.process, slopes[name]) for name, fit in fits.items()}
        variances = np.bincount(encoding.sources, sizes[SMOOTH] ** 2)
        # If the main search hid too few sites, folds have tested them all, or nothing can.
        is_tested = is_tested | (len(set(training.blocks[is_tested])) < 2)
        held = HeldOut(members, is_tested, fits, training, variances)
        self._target = draft.task[1](fits).calibrated(held, frozenset(self.without))
        weights = dict(zip(MEMBERS, self._target.weights, strict=True))
        self._encoding = encoding
        self._processes = {n: fit.process for n, fit in fits.items() if weights[n] or n == SMOOTH}

        supports = [process.covariance.support for process in self._processes.values()]
        used = np.any(supports, axis=0) & any(weights.values())
        importances = np.bincount(encoding.sources, sum(weights[n] * sizes[n] for n in fits) ** 2)
        self.support_ = np.bincount(encoding.sources, used) > 0
        self.feature_importances_ = importances / (importances.sum() or 1.0)
        axes = principal_directions(slopes[SMOOTH], encoding, used & supports[0])
        self.directions_, self.direction_importances_ = axes
        self.n_rounds_ = fits[SMOOTH].n_rounds
        self.n_directions_ = len(fits[SMOOTH].process.posterior.basis)
        return self

    def _batches(self, X: Any) -> Iterator[tuple[slice, Rows]]:
        """New rows, checked against those of the fit, a few at a time."""
        check_is_fitted(self, "support_")
        cells, encoding = read_cells(X), self._encoding
        validate_data(self, X, reset=False, skip_check_array=True)
        rows = as_matrix(encoding.columns, cells)
        size = BATCH_CELLS // max(self.n_directions_, 4 * len(encoding.kinds), 256)
        return ((p, Rows(rows[p], encoding, self._processes)) for p in chunks(len(rows), size))
