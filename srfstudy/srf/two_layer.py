"""What SRF and its ReLU baseline share: blocks of ridge regressions under a single index."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.folds import held_out_masks
from srfstudy._numerics.memory import require_memory
from srfstudy._numerics.scaling import fit_scaling
from srfstudy._numerics.targets import level_and_unit, validate_regression
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.srf.blocks import block_bytes, fit_block
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.single_index import fit_single_index, fit_validated_index
from srfstudy.srf.smoothers import Smoother
from srfstudy.srf.tuning import cross_fit, search, tuning_plan

BATCH_ROWS = 4096


class TwoLayerRegressor(RegressorMixin, BaseEstimator, ABC):
    """Base class; a subclass says how a projection becomes a feature."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "layers": [Interval(Integral, 1, 2, closed="both")],
        "n_directions": [Interval(Integral, 1, None, closed="left")],
        "n_blocks": [Interval(Integral, 1, None, closed="left")],
        "ridge": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "scaling": [StrOptions({"standard", "minmax", "none"}), None],
        "stacking": [StrOptions({"auto", "cross_fitted", "in_sample"})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "fit_intercept": ["boolean"],
    }
    _ignores_origin_and_unit: ClassVar[bool]

    layers: int
    n_directions: int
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
        """Fit to inputs X, shape (n_samples, n_features), and the numeric target y."""
        inputs, target = self._prepare(X, y)
        self.directions_, held_out, rng = self._draw(inputs, target)
        blocks = np.array_split(self.directions_, self.n_blocks if self.layers == 2 else 1)

        smoother, stand_in, bandwidths = self._feature_rule()
        ridge = None if isinstance(self.ridge, str) else float(self.ridge)
        tuned = ridge is None or len(bandwidths) > 1
        stacking = self.stacking if self.layers == 2 else "none"
        if stacking == "auto" and not tuned:
            stacking = "in_sample"
        few_blocks, few_rows, few_folds = tuning_plan(blocks, held_out, rng)
        few_data, other_folds = (inputs[few_rows], target[few_rows]), held_out[len(few_folds) :]
        few_fits = tuned * len(bandwidths) * len(few_folds) + (stacking == "auto") * len(
            other_folds
        )
        work = self.n_directions * (1 + (stacking == "cross_fitted") * len(held_out))
        work += few_fits * sum(map(len, few_blocks))

        with tqdm(total=work, unit=" directions", unit_scale=True, disable=not self.verbose) as bar:

            def advance(n_directions: float) -> None:
                bar.update(min(n_directions, work - bar.n))

            options: dict[str, Any] = {"advance": advance, "fit_intercept": self.fit_intercept}
            self.search_ = None
            self.bandwidth_, self.ridge_ = bandwidths[0], ridge
            unseen = np.full((len(few_rows), len(few_blocks)), np.nan)
            if tuned:
                self.search_ = search(
                    few_blocks, *few_data, few_folds,
                    smoother=stand_in, bandwidths=bandwidths, ridge=ridge, unseen=unseen, **options,
                )  # fmt: skip
                self.bandwidth_, self.ridge_ = self.search_.best
            options |= {"bandwidth": self.bandwidth_, "ridges": np.array([self.ridge_])}

            stack = np.empty((len(target), len(blocks), 1))
            self._blocks = [
                fit_block(
                    block, inputs, target, smoother=smoother, **options,
                    fitted=stack[:, k] if stacking == "in_sample" else None,
                )
                for k, block in enumerate(blocks)
            ]  # fmt: skip
            self._term = None
            if stacking == "in_sample":
                self._term = fit_single_index(stack[:, :, 0], target, held_out)
            elif stacking == "cross_fitted":
                stack = cross_fit(blocks, inputs, target, held_out, smoother=smoother, **options)
                self._term = fit_validated_index(stack[:, :, 0], target, held_out)
            elif stacking == "auto":
                left = other_folds[:, few_rows]
                rest = cross_fit(few_blocks, *few_data, left, smoother=stand_in, **options)[:, :, 0]
                unseen = np.where(np.isnan(unseen), rest, unseen)
                if len(few_blocks) < len(blocks):  # Blocks are drawn alike: these stand for all.
                    unseen = np.tile(unseen.mean(axis=1, keepdims=True), len(blocks))
                self._term = fit_validated_index(unseen, few_data[1], held_out[:, few_rows])

        self.weights_ = np.concatenate([block.coef[:, 0] for block in self._blocks])
        self.block_weights_ = np.ones(1) if self._term is None else self._term.beta
        self.direction_blocks_ = np.repeat(np.arange(len(blocks)), [len(b) for b in blocks])
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Predicted targets, shape (n_samples,)."""
        return self.link(self.index(X))

    @one_blas_thread()
    def index(self, X: ArrayLike) -> Vector:
        """The argument of the link: the blocks' centred predictions, weighted by beta."""
        inputs = self._checked(X)
        batches = (self._scale(inputs[rows]) for rows in chunks(len(inputs), BATCH_ROWS))
        stacks = (np.hstack([block.predict(batch) for block in self._blocks]) for batch in batches)
        return np.concatenate([stack @ self.block_weights_ for stack in stacks])

    def link(self, index: ArrayLike) -> Vector:
        """The prediction at given values of `index`: g with two layers, a shift with one."""
        check_is_fitted(self, "weights_")
        values = np.array(index, dtype=np.float64, ndmin=1)
        return self._level + (values if self._term is None else self._term.link(values))

    @property
    def direction_importances_(self) -> Vector:
        """Each direction's weight in the model, ``|beta_k alpha_j|``."""
        return np.abs(self.weights_ * self.block_weights_[self.direction_blocks_])

    def _prepare(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, Vector]:
        """Check everything; return scaled float32 inputs, and the target less any intercept."""
        self._validate_params()
        n_blocks = self.n_blocks if self.layers == 2 else 1
        if n_blocks > self.n_directions:
            raise ValueError(f"n_blocks={n_blocks} exceeds n_directions={self.n_directions}.")
        inputs, target = validate_regression(self, X, y, ensure_min_samples=2)
        n, p = inputs.shape
        stored = 4 * int(self.n_directions) * (p + 256)
        require_memory(stored + block_bytes(n, self.n_directions // n_blocks), lower="n_directions")
        self._scale = fit_scaling(
            inputs, self.scaling, centre=self._ignores_origin_and_unit, sparse=True
        )
        self._level = level_and_unit(target)[0] if self.fit_intercept else 0.0
        return np.ascontiguousarray(self._scale(inputs), dtype=np.float32), target - self._level

    def _draw(self, inputs: Matrix, target: Vector) -> tuple[Matrix, Matrix, np.random.Generator]:
        """The directions, the folds' masks, and the generator that drew them."""
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        directions = draw_directions(self.n_directions, inputs.shape[1], rng)
        return directions, held_out_masks(inputs, target, rng), rng

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "weights_")
        return validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
