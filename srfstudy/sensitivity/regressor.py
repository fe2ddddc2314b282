"""Random Fourier features whose frequencies are redrawn by the inputs' sensitivities."""

from collections.abc import Iterator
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
from srfstudy._numerics.folds import units_of
from srfstudy._numerics.memory import require_memory
from srfstudy._numerics.targets import numeric_target
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.sensitivity.anova_kernel import WeightedANOVAKernel
from srfstudy.sensitivity.designs import blind_spot
from srfstudy.sensitivity.distributions import input_names, read_marginals
from srfstudy.sensitivity.expansion import Expansion
from srfstudy.sensitivity.frequencies import RULES, WEIGHTINGS
from srfstudy.sensitivity.input_laws import LAWS, fit_input_map, map_marginals
from srfstudy.sensitivity.leave_one_out import BATCH_ROWS
from srfstudy.sensitivity.report import SensitivityMixin
from srfstudy.sensitivity.selection import constant_surrogate, fit_surrogate, surrogate_bytes
from srfstudy.sensitivity.weighting_rounds import MEASURES, Recipe


class SensitivityRFERegressor(SensitivityMixin, RegressorMixin, BaseEstimator):
    """A Fourier surrogate that learns which inputs matter, and gives its indices exactly.

    A round costs O(n K min(n, K)) for n rows and K frequencies. The loop is that of "Weighting
    Inputs by Sensitivity in Random Feature Expansions". It pays where the target is a sum of
    effects of a few inputs each; elsewhere the fit falls back on plain random features.

    Parameters
    ----------
    n_frequencies : int, default=400
        Each gives a cosine and a sine.
    n_rounds : int, default=4
        The weighted rounds after round 0, which is dense. 0 is a plain expansion.
    weighting : {"sparsity", "variance", "both"}, default="sparsity"
        An input's weight sets its chance of entering a frequency, its variance there, or both.
    measure : {"total", "derivative", "shapley"}, default="total"
        The sensitivity that sets the weights.
    bounds : array-like of shape (2,) or (n_features, 2), optional
        The (low, high) of uniform inputs. By default the data's range, less far outliers.
        Inputs are clipped a quarter of that range beyond its ends.
    random_state : int, RandomState or None, default=None
    input_law : {"uniform", "gaussian"}, default="uniform"
        The law of the indices. Gaussian inputs have the data's means and deviations.
    rule : {"root", "plain", "printed"}, default="root"
        Weights follow the measure's square root with a floor, the measure itself, or one minus
        the measure, as the slides print it.
    targeted_share : float, default=0.75
        The most frequencies that go to single inputs and pairs with a clear effect. With 0, all
        are drawn input by input, as in the slides.
    verbose : bool, default=False
        Show a progress bar.
    distributions : list, dict or SALib problem, optional
        Each input's distribution, as for `Surrogate`. The indices are then under these, and
        `input_law` only scales the inputs and steers the rounds.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_frequencies, n_features)
        On the inputs mapped to [-1, 1], or to standard scores.
    round_errors_ : ndarray of shape (n_rounds + 1,)
        Each round's RMSE on held-out rows, over the standard deviation of y. Without weighted
        rounds it is the leave-one-out error.
    round_weights_ : ndarray of shape (n_rounds + 1, n_features)
        The input weights that each round was drawn by.
    best_round_ : int
        The round that was refitted on all rows, and predicts.
    relative_error_ : float
        That round's entry in `round_errors_`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, random_state=0)
    >>> model = SensitivityRFERegressor(100, bounds=(0, 1), random_state=0).fit(X, y)
    >>> model.sensitivity()["total"].idxmax()
    'x3'
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_frequencies": [Interval(Integral, 1, None, closed="left")],
        "n_rounds": [Interval(Integral, 0, None, closed="left")],
        "weighting": [StrOptions(set(WEIGHTINGS))],
        "measure": [StrOptions(set(MEASURES))],
        "bounds": ["array-like", None],
        "random_state": ["random_state"],
        "input_law": [StrOptions(set(LAWS))],
        "rule": [StrOptions(set(RULES))],
        "targeted_share": [Interval(Real, 0, 1, closed="left")],
        "verbose": ["verbose"],
        "distributions": "no_validation",
    }

    def __init__(
        self,
        n_frequencies: int = 400,
        n_rounds: int = 4,
        weighting: str = "sparsity",
        measure: str = "total",
        bounds: ArrayLike | None = None,
        random_state: Any = None,
        *,
        input_law: str = "uniform",
        rule: str = "root",
        targeted_share: float = 0.75,
        verbose: bool = False,
        distributions: Any = None,
    ) -> None:
        self.n_frequencies = n_frequencies
        self.n_rounds = n_rounds
        self.weighting = weighting
        self.measure = measure
        self.bounds = bounds
        self.random_state = random_state
        self.input_law = input_law
        self.rule = rule
        self.targeted_share = targeted_share
        self.verbose = verbose
        self.distributions = distributions

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to inputs X, shape (n_samples, n_features), and the numeric target y."""
        self._validate_params()
        numbers = None if y is None else numeric_target(y, any_scale=True)
        inputs, target = validate_data(self, X, numbers, dtype=np.float64, ensure_min_samples=2)
        # A copy of a row, target and all, would vouch for it whenever it is left out. Where the
        # target has few values, equal rows arise by chance, and stay.
        first = np.unique(units_of(np.column_stack([inputs, target])), return_index=True)[1]
        if len(np.unique(target)) > len(first) / 2 and len(first) > 1:
            inputs, target = inputs[first], target[first]
        needed = surrogate_bytes(len(inputs), inputs.shape[1], self.n_frequencies, self.n_rounds)
        require_memory(needed, lower="n_frequencies")
        self._read_distributions(inputs)
        self._inputs = self._map(inputs)
        self._seed = check_random_state(self.random_state).randint(2**31 - 1)
        target = self._standardise(target)

        recipe = Recipe(
            n_frequencies=self.n_frequencies, weighting=self.weighting, measure=self.measure,
            rule=self.rule, targeted_share=self.targeted_share, law=LAWS[self.input_law],
        )  # fmt: skip
        if self._inputs.size and target.any():
            with tqdm(total=self.n_rounds + 2, unit=" fits", disable=not self.verbose) as bar:
                self._surrogate = fit_surrogate(
                    self._inputs, target, recipe,
                    n_rounds=self.n_rounds, rng=np.random.default_rng(self._seed),
                    advance=bar.update,
                )  # fmt: skip
        else:
            self._surrogate = constant_surrogate(self._inputs, target, recipe, self.n_rounds)

        self._weighting = self.weighting
        self.frequencies_ = self._by_column(self._surrogate.expansion.frequencies)
        self.round_weights_ = self._by_column(np.array([r.weights for r in self._surrogate.rounds]))
        self.round_errors_ = np.sqrt(self._surrogate.errors)
        self.best_round_ = self._surrogate.best
        self.relative_error_ = float(self.round_errors_[self.best_round_])
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Predicted targets, shape (n_samples,)."""
        inputs = self._checked(X)
        return self._evaluate(self._surrogate.expansion, inputs)

    def staged_predict(self, X: ArrayLike) -> Iterator[Vector]:
        """Each round's predictions, as it was fitted: without the held-out rows."""
        inputs = self._checked(X)
        return (self._evaluate(stage.expansion, inputs) for stage in self._surrogate.rounds)

    def anova_kernel(self) -> WeightedANOVAKernel:
        """The weighted ANOVA kernel of the best round's input weights and scale, on raw rows."""
        check_is_fitted(self, "relative_error_")
        weights = self._surrogate.rounds[self.best_round_].weights
        scale = 2.0**self._surrogate.expansion.octave
        return WeightedANOVAKernel(weights, scale, self._weighting, self._map)

    def _read_distributions(self, inputs: Matrix) -> None:
        self._law, self._law_name = LAWS[self.input_law], self.input_law
        self._map = fit_input_map(inputs, law=self.input_law, bounds=self.bounds)
        self._labels, named = input_names(self, self.distributions)
        marginals = None
        if self.distributions is not None:
            marginals = read_marginals(self.distributions, inputs, self._labels, named=named)
            self._map, self._law = map_marginals(self._map, marginals)
        self._blind_spot = blind_spot(inputs, self._labels, marginals)

    @one_blas_thread()
    def _evaluate(self, expansion: Expansion, inputs: Matrix) -> Vector:
        batches = (self._map(inputs[rows]) for rows in chunks(len(inputs), BATCH_ROWS))
        return self._level + self._spread * np.concatenate([expansion.predict(b) for b in batches])

    def _standardise(self, target: Vector) -> Vector:
        span = np.ptp(target)
        self._level = target.mean() if span else target[0]
        # Dividing by the span first keeps the squares of extreme units finite.
        self._spread = span * np.std((target - self._level) / span) if span else 1.0
        return (target - self._level) / self._spread

    def _by_column(self, values: Matrix) -> Matrix:
        """Put zeros in the columns that were constant in training."""
        full = np.zeros((len(values), self.n_features_in_))
        full[:, self._map.varying] = values
        return full

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "relative_error_")
        return validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
