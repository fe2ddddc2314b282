"""What SRF and its ReLU baseline share: blocks of ridge regressions under a single index."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from srfstudy._numerics.arguments import (
    check_choice,
    check_count,
    check_number,
    require_memory,
    seed_of,
)
from srfstudy._numerics.arrays import Matrix, Vector, chunks, unmasked
from srfstudy._numerics.folds import held_out_masks
from srfstudy._numerics.scaling import fit_scaling
from srfstudy._numerics.targets import level_and_unit, validate_regression
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.srf.blocks import Block, block_bytes, fit_block, predict_blocks
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.far_values import believed, keep_large_cases
from srfstudy.srf.single_index import SingleIndex, fit_single_index, fit_validated_index
from srfstudy.srf.smoothers import Smoother
from srfstudy.srf.tuning import (
    TUNING_DIRECTIONS,
    blocks_needed,
    cross_fit,
    predict_fold,
    search,
    tuning_blocks,
    tuning_rows,
)

BATCH_ROWS = 4096
MOST_AUTO_BLOCKS = 1000  # With n_directions="auto", each block can hold thousands of directions.
TABLE_POINTS = 256  # A generous length for one curve's table.

Layers = tuple[list[Block], SingleIndex | None]


class TwoLayerRegressor(RegressorMixin, BaseEstimator, ABC):
    """Base class; a subclass says how a projection becomes a feature."""

    # True if shifting the inputs, or scaling them all alike, changes no feature. They may then be
    # centred, which float32 needs. A learnt curve allows that; a ReLU's kink at zero does not.
    _ignores_origin_and_unit: ClassVar[bool]

    layers: int
    n_directions: int | str
    n_blocks: int
    ridge: float | str
    scaling: str | None
    stacking: str
    random_state: Any
    verbose: bool
    fit_intercept: bool

    @abstractmethod
    def _feature_rule(self) -> tuple[Smoother, Smoother, Sequence[float]]:
        """The smoother, its stand-in while tuning, and the bandwidths to try."""

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the ridge functions and both layers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric inputs, with no gaps.
        y : array-like of shape (n_samples,)
            The numeric target.

        Returns
        -------
        self
            The fitted estimator.
        """
        inputs, target = self._prepare(X, y)
        rng = np.random.default_rng(seed_of(self.random_state))
        self._blocks, self._term = self._fit_model(inputs, target, rng)

        sizes = [len(block.directions) for block in self._blocks]
        self.n_directions_ = sum(sizes)
        self.weights_ = np.concatenate([block.coef[:, 0] for block in self._blocks])
        self.block_weights_ = np.ones(1) if self._term is None else self._term.beta
        self.direction_blocks_ = np.repeat(np.arange(len(sizes)), sizes)
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Predict the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The `link` of the `index`.
        """
        return self.link(self.index(X))

    @one_blas_thread()
    def index(self, X: ArrayLike) -> Vector:
        """Compute the argument of the link.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The blocks' centred predictions, weighted by beta.
        """
        inputs = self._checked(X)
        index = np.empty(len(inputs))
        for rows in chunks(len(inputs), BATCH_ROWS):
            predictions = predict_blocks(self._blocks, self._scale(inputs[rows]))
            index[rows] = predictions @ self.block_weights_
        return index

    def link(self, index: ArrayLike) -> Vector:
        """Apply the link: g with two layers, a shift with one.

        Parameters
        ----------
        index : array-like of shape (n_values,)
            Values of the `index`.

        Returns
        -------
        ndarray of shape (n_values,)
            The prediction at each.
        """
        check_is_fitted(self, "weights_")
        values = np.array(index, dtype=np.float64, ndmin=1)
        return self._level + (values if self._term is None else self._term.link(values))

    @property
    def directions_(self) -> Matrix:
        """The directions theta, a row each, on the scaled inputs."""
        return np.vstack([block.directions for block in self._blocks])

    @property
    def direction_importances_(self) -> Vector:
        """Each direction's weight in the model, ``|beta_k alpha_j|``."""
        return np.abs(self.weights_ * self.block_weights_[self.direction_blocks_])

    def _fit_model(self, X: Matrix, y: Vector, rng: np.random.Generator) -> Layers:
        """Draw the directions, tune on some of the rows, and fit to all."""
        directions = draw_directions(self._most_directions(), X.shape[1], rng)
        held_out = held_out_masks(X, y, rng)
        is_auto = self.n_directions == "auto"
        blocks = np.array_split(directions, self.n_blocks if self.layers == 2 or is_auto else 1)

        rows = tuning_rows(len(y), rng)
        sample = (X[rows], y[rows], held_out[:, rows])
        with tqdm(desc="Tuning", unit=" directions", disable=not self.verbose) as bar:
            unseen = self._tune(blocks, *sample)
            if is_auto:
                blocks = self._enough(blocks, unseen, *sample)

            term = None
            if self.layers == 2 and self.stacking == "auto" and self.search_ is not None:
                term = self._term_from_search(blocks, unseen, *sample)
            return self._fit_layers(blocks, term, X, y, held_out, bar)

    def _tune(self, blocks: list[Matrix], X: Matrix, y: Vector, held_out: Matrix) -> Matrix:
        """Set the bandwidth and ridge. Return the leading blocks' held-out predictions, or NaN."""
        _, smoother, bandwidths = self._feature_rule()
        ridge = None if self.ridge == "auto" else float(self.ridge)
        if ridge is not None and len(bandwidths) == 1:
            self.search_ = None
            self.bandwidth_ = bandwidths[0]
            self.ridge_ = ridge
            return np.full((len(y), 1), np.nan)
        self.search_, unseen = search(
            tuning_blocks(blocks),
            X,
            y,
            held_out,
            smoother=smoother,
            bandwidths=bandwidths,
            ridge=ridge,
            fit_intercept=self.fit_intercept,
        )
        self.bandwidth_, self.ridge_ = self.search_.best
        return unseen

    def _enough(
        self, blocks: list[Matrix], unseen: Matrix, X: Matrix, y: Vector, held_out: Matrix
    ) -> list[Matrix]:
        """The blocks that ``n_directions="auto"`` keeps. SRF-I joins them into one."""
        fit = self._fitter(self._feature_rule()[1])
        out = held_out[0]
        first = unseen[out] if self.search_ else predict_fold(fit, blocks[:1], X, y, out)[:, 0]
        kept = blocks[: blocks_needed(fit, blocks, X, y, out, first[:, 0])]
        return [block.copy() for block in kept] if self.layers == 2 else [np.vstack(kept)]

    def _term_from_search(
        self, blocks: list[Matrix], unseen: Matrix, X: Matrix, y: Vector, held_out: Matrix
    ) -> SingleIndex:
        """Train the second layer on the search's held-out predictions."""
        leading = tuning_blocks(blocks)
        fit = self._fitter(self._feature_rule()[1])
        # The search stops once it has held out enough rows, so it may have missed some.
        missed = np.isnan(unseen[:, 0])
        unseen[missed] = cross_fit(fit, leading, X, y, held_out & missed)[missed]
        if len(leading) < len(blocks):  # Blocks are drawn alike: these stand for all.
            unseen = np.tile(unseen.mean(axis=1, keepdims=True), len(blocks))
        return validated_term(unseen, y, held_out)

    def _fit_layers(
        self,
        blocks: list[Matrix],
        term: SingleIndex | None,
        X: Matrix,
        y: Vector,
        held_out: Matrix,
        bar: tqdm,
    ) -> Layers:
        """Fit the blocks to all rows, and the second layer if there is no `term` yet."""
        stacking = self.stacking if self.layers == 2 and term is None else None
        in_sample = stacking in ("auto", "in_sample")
        n_fits = 1 + len(held_out) if stacking == "cross_fitted" else 1
        work = n_fits * sum(map(len, blocks))
        bar.unit_scale = True
        bar.set_description("Fitting", refresh=False)
        bar.reset(total=work)

        def advance(n_directions: float) -> None:
            bar.update(min(n_directions, work - bar.n))

        fit = self._fitter(self._feature_rule()[0], advance=advance)
        fitted = np.empty((len(y), len(blocks), 1))
        first_layer = [
            fit(block, X, y, fitted=fitted[:, k] if in_sample else None)
            for k, block in enumerate(blocks)
        ]
        if in_sample:
            term = fit_single_index(fitted[:, :, 0], y, held_out)
        elif stacking == "cross_fitted":
            term = validated_term(cross_fit(fit, blocks, X, y, held_out), y, held_out)
        return first_layer, term

    def _fitter(self, smoother: Smoother, **options: Any) -> partial[Block]:
        options |= {"bandwidth": self.bandwidth_, "ridges": np.array([self.ridge_])}
        return partial(fit_block, smoother=smoother, fit_intercept=self.fit_intercept, **options)

    def _most_directions(self) -> int:
        if self.n_directions == "auto":
            return self.n_blocks * TUNING_DIRECTIONS
        return int(self.n_directions)

    def _check_arguments(self) -> None:
        check_choice("layers", self.layers, [1, 2])
        if self.n_directions != "auto":
            check_count("n_directions", self.n_directions)
        check_count("n_blocks", self.n_blocks)
        if self.n_directions == "auto":
            check_number("n_blocks", self.n_blocks, least=1, most=MOST_AUTO_BLOCKS)
        if self.layers == 2 and self.n_blocks > self._most_directions():
            raise ValueError(f"n_blocks={self.n_blocks} exceeds n_directions={self.n_directions}.")
        if self.ridge != "auto":
            check_number("ridge", self.ridge, least=np.finfo(float).tiny)
        check_choice("scaling", self.scaling, ["standard", "minmax", "none", None])
        check_choice("stacking", self.stacking, ["auto", "cross_fitted", "in_sample"])
        check_choice("fit_intercept", self.fit_intercept, [True, False])

    def _prepare(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, Vector]:
        """Check everything; return scaled float32 inputs, and the target less any intercept."""
        self._check_arguments()
        inputs, target = validate_regression(self, X, y, ensure_min_samples=2)
        self._check_memory(*inputs.shape)
        scaling = fit_scaling(
            inputs, self.scaling, centre=self._ignores_origin_and_unit, sparse=True
        )
        self._scale, scaled = keep_large_cases(scaling, inputs, target)
        self._level = level_and_unit(target)[0] if self.fit_intercept else 0.0
        return np.ascontiguousarray(scaled, dtype=np.float32), target - self._level

    def _check_memory(self, n_samples: int, n_inputs: int) -> None:
        n_directions = self._most_directions()
        block_size = n_directions // (self.n_blocks if self.layers == 2 else 1)
        stored = 4 * n_directions * (n_inputs + TABLE_POINTS)
        require_memory(stored + block_bytes(n_samples, block_size), lower="n_directions")

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "weights_")
        return validate_data(self, unmasked(X), reset=False, dtype=[np.float64, np.float32])


def validated_term(unseen: Matrix, y: Vector, held_out: Matrix) -> SingleIndex:
    """The second layer from held-out predictions.

    A far target counts as far as its prediction bears it out, so that a wrong one bends no link.
    """
    targets = believed(y, lambda row: unseen[row].mean())
    return fit_validated_index(unseen, targets, held_out)
