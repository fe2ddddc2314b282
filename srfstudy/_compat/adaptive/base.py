"""What the adaptive regressor and classifier share: latent responses and their inspection."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from srfstudy._compat.adaptive.response import SLOPE_ROWS, bytes_needed, fit_response
from srfstudy._compat.adaptive.steering import PINS
from srfstudy._compat.adaptive.warping import InputViews
from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.memory import require_memory

INGREDIENTS = tuple(PINS)
VIEW_ROWS = 10_000
MAX_LEADING = 10


class AdaptiveSRF(BaseEstimator):
    """Base class; a subclass turns its target into one or more latent responses."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "random_state": ["random_state"],
        "max_directions": [Interval(Integral, 2, None, closed="left")],
        "without": [tuple, list],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        random_state: Any = None,
        *,
        max_directions: int = 4096,
        without: Sequence[str] = (),
        verbose: bool = False,
    ) -> None:
        self.random_state = random_state
        self.max_directions = max_directions
        self.without = without
        self.verbose = verbose

    def project(self, X: ArrayLike) -> Matrix:
        """The rows' positions along `directions_`, shape (n_samples, n_leading)."""
        inputs = self._checked(X)
        batches = chunks(len(inputs), 2**18 // inputs.shape[1])
        return np.vstack([self._warp(inputs[rows]) @ self.directions_.T for rows in batches])

    def _fit_responses(self, X: Matrix, targets: Sequence[tuple[Vector, Vector]]) -> list[Matrix]:
        """Fit a response to each pair of values and sides; return their held-out moments."""
        if unknown := [name for name in self.without if name not in INGREDIENTS]:
            raise ValueError(f"without={unknown} is unknown; choose from {list(INGREDIENTS)}.")
        most = int(self.max_directions)
        stored = 8.0 * len(targets) * most * (X.shape[1] + 130)
        require_memory(
            stored + bytes_needed(len(X), X.shape[1], most),
            lower="max_directions, or the number of columns",
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        order = rng.permutation(len(X))
        views = InputViews.of(X[order[:VIEW_ROWS]])
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(total=len(targets), bar_format=layout, disable=not self.verbose) as bar:
            fits = [
                fit_response(
                    X, views, values, sides, rng,
                    max_directions=most,
                    without=frozenset(self.without),
                    advance=lambda share: bar.update(min(share, len(targets) - bar.n)),
                )
                for values, sides in targets
            ]  # fmt: skip
        self._responses = [response for response, _ in fits]
        self._summarise(X[order[:SLOPE_ROWS]])
        return [held_out for _, held_out in fits]

    def _summarise(self, X: Matrix) -> None:
        responses = self._responses
        self.support_ = np.any([response.support for response in responses], axis=0)
        self.n_rounds_ = max(response.n_rounds for response in responses)
        self.n_directions_ = sum(len(each.ridge.features.amplitudes) for each in responses)
        slopes = np.vstack([response.slopes(X) for response in responses])
        total = (slopes**2).sum() or 1.0
        self.feature_importances_ = (slopes**2).sum(axis=0) / total
        _, singular, axes = np.linalg.svd(slopes, full_matrices=False)
        count = min(MAX_LEADING, len(axes), int(self.support_.sum()))
        axes = axes[:count] * self.support_
        largest = axes[np.arange(count), np.abs(axes).argmax(axis=1)]
        self.directions_ = axes * np.sign(largest)[:, None]
        self.direction_importances_ = singular[:count] ** 2 / total

    def _warp(self, X: Matrix) -> Matrix:
        views = self._responses[0].views(X)
        return np.mean([each.ridge.features.warp(views) for each in self._responses], axis=0)

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "support_")
        return validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
