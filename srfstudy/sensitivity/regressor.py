"""Random Fourier features whose frequencies are redrawn by the inputs' sensitivities."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from srfstudy._numerics.arguments import check_choice, check_count, require_memory, seed_of
from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.ridge import BATCH_ROWS, RIDGES
from srfstudy._numerics.rows import originals
from srfstudy._numerics.targets import numeric_target
from srfstudy._numerics.threads import one_blas_thread
from srfstudy._uncertainty import designs, reading, report
from srfstudy._uncertainty.law import Marginal
from srfstudy.sensitivity.expansion import Expansion, ridge_path
from srfstudy.sensitivity.frequencies import RULES, WEIGHTINGS, WeightedANOVAKernel
from srfstudy.sensitivity.input_laws import LAWS, Law, fit_input_map, mapped_law, widened
from srfstudy.sensitivity.selection import MEASURES, held_out_rows, weighting_rounds
from srfstudy.sensitivity.sobol import pair_variances, sobol_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = (*report.KINDS, "derivative")
CHOICES = {"weighting": WEIGHTINGS, "measure": MEASURES, "input_law": tuple(LAWS), "rule": RULES}
MOST_RESAMPLED_LAWS = 20  # Each costs the closed forms again.
MAX_LEARNING_ROWS = 12_000  # Beyond it only the last solve grows with the rows.


class InputLawWarning(UserWarning):
    """The sample contradicts the law that was asked for, under which the indices are computed."""


class SensitivityRFERegressor(RegressorMixin, report.UncertaintyEstimator):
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
        Seeds the frequencies, the held-out rows and the bootstrap.
    input_law : {"uniform", "gaussian"}, default="uniform"
        The law of the indices. Gaussian inputs have the data's means and deviations. Without
        `bounds`, a sample that is clearly not uniform gives its own marginals instead.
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
        self._check_settings()
        numbers = None if y is None else numeric_target(y, any_scale=True)
        inputs, target = validate_data(self, X, numbers, dtype=np.float64, ensure_min_samples=2)
        # A copy of a row, target and all, would vouch for it whenever it is left out.
        if len(first := originals(inputs, target, np.inf)) > 1:
            inputs, target = inputs[first], target[first]
        require_memory(self._bytes_needed(*inputs.shape), lower="n_frequencies")
        self._seed, self._weighting = seed_of(self.random_state), self.weighting
        self._doubts = self._read_law(inputs)
        self._run_rounds(self._inputs, self._standardise(target))
        self._doubts += report.poor_fit(self.relative_error_)
        self._doubts += report.dependence(designs.dependent_inputs(self._sample), self._names)
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Predicted targets, shape (n_samples,)."""
        inputs = self._checked(X)
        return self._evaluate(self._expansion, inputs)

    def staged_predict(self, X: ArrayLike) -> Iterator[Vector]:
        """Each round's predictions, as it was fitted: without the held-out rows."""
        inputs = self._checked(X)
        return (self._evaluate(stage, inputs) for stage in self._stages)

    def anova_kernel(self) -> WeightedANOVAKernel:
        """The weighted ANOVA kernel of the best round's input weights and scale, on raw rows."""
        check_is_fitted(self, "relative_error_")
        weights = self.round_weights_[self.best_round_, self._map.varying]
        return WeightedANOVAKernel(weights, 2.0**self._expansion.octave, self._weighting, self._map)

    @one_blas_thread()
    def sensitivity(self, *, n_resamples: int = 0, confidence: float = 0.95) -> pd.DataFrame:
        """The surrogate's indices, in closed form, for independent inputs.

        Parameters
        ----------
        n_resamples : int, default=0
            If positive, add intervals as columns such as ``total_low`` and ``total_high``. They
            are a wild bootstrap, widened by the share of the variance that the fit misses.
        confidence : float, default=0.95

        Returns
        -------
        DataFrame
            A row an input. ``first_order``, ``total`` and ``shapley`` are shares of the
            surrogate's variance; ``derivative`` is the mean squared slope, scaled so that it
            bounds ``total`` from above. Under `distributions` or the sample's it is scaled by the
            input's variance, and is no bound. A constant column or surrogate has zeros.

        Warns
        -----
        PoorSurrogateWarning, DependentInputsWarning, InputLawWarning, DesignWarning
            At the first analysis of a fit.
        """
        check_count("n_resamples", n_resamples, 0)
        report.check_level(confidence, "confidence")
        self._warn_of_doubts()
        expansion, rng = self._expansion, np.random.default_rng([self._seed, 1])
        coefficients = expansion.fit.coefficients[None]
        if n_resamples:
            refits = expansion.resampled(self._inputs, n_resamples, rng)
            coefficients = np.vstack([coefficients, refits])
        # The estimate comes first. Where the law is the sample's, it is resampled too.
        n_laws = min(n_resamples, MOST_RESAMPLED_LAWS)
        if n_laws and any(marginal.estimated for marginal in self._marginals):
            laws = [self._law(), *(self._law(rng) for _ in range(n_laws))]
            parts = [coefficients[:1], *np.array_split(coefficients[1:], n_laws)]
        else:
            laws, parts = [self._law()], [coefficients]
        found = [sobol_indices(expansion.frequencies, *p) for p in zip(parts, laws, strict=True)]
        columns = {name: np.vstack([getattr(own, name) for own in found]) for name in COLUMNS}
        table = report.index_table(columns, self._map.varying, self.relative_error_, confidence)
        return table.reindex(range(self.n_features_in_), fill_value=0.0).set_axis(self._names)

    @one_blas_thread()
    def interactions(self, *, max_inputs: int = 100) -> pd.DataFrame:
        """The second-order Sobol' indices.

        Parameters
        ----------
        max_inputs : int, default=100
            Only so many inputs, those with the most interaction, are paired.

        Returns
        -------
        DataFrame
            A row a pair, the largest first, with ``first``, ``second`` and ``second_order``.
        """
        check_count("max_inputs", max_inputs, 2)
        self._warn_of_doubts()
        terms = (self._expansion.frequencies, self._expansion.fit.coefficients, self._law())
        indices = sobol_indices(*terms, shapley=False)
        among = report.most_interacting(indices.first_order, indices.total, max_inputs)
        pairs = pair_variances(*terms, among=among)[np.triu_indices(len(among), 1)]
        shares = pairs[None] / (indices.variance or np.inf)
        return report.pair_table(self._names[self._map.varying[among]], shares, 0, 0)

    def plot_sensitivity(
        self, *, max_inputs: int = 15, n_resamples: int = 0, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw bars of `sensitivity`'s `max_inputs` leading rows on `ax`, with any intervals."""
        check_count("max_inputs", max_inputs)
        shown = self.sensitivity(n_resamples=n_resamples).nlargest(max_inputs, "total")
        return report.plot_indices(shown, ax)

    def _check_settings(self) -> None:
        check_count("n_frequencies", self.n_frequencies)
        check_count("n_rounds", self.n_rounds, 0)
        limits = {"min_val": 0, "max_val": 1, "include_boundaries": "left"}
        check_scalar(self.targeted_share, "targeted_share", Real, **limits)
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)

    def _bytes_needed(self, n_rows: int, n_inputs: int) -> float:
        """About the most memory that a fit holds at once."""
        n_features = 2.0 * self.n_frequencies
        side = min(n_rows, n_features)
        batch = max(side, min(n_rows, BATCH_ROWS))
        frequencies = (self.n_rounds + 6.0) * self.n_frequencies * n_inputs
        rows = n_rows * 3.0 * (n_inputs + len(RIDGES))
        return 8 * (4 * side**2 + 4 * batch * n_features + frequencies + rows)

    def _run_rounds(self, X: Matrix, y: Vector) -> None:
        """Fit the rounds on some rows, judge them on the rest, and refit the best on all.

        A later round's frequencies have seen y, which makes its leave-one-out error too low.
        Round 0 alone needs no held-out rows, unless rows are related and vouch for each other.
        """
        # Two streams, so that round 0 draws the same frequencies whatever follows it.
        splitter, drawer = np.random.default_rng(self._seed).spawn(2)
        judged = self.n_rounds or len(designs.unrelated(X)) < len(X)
        held_out = held_out_rows(X, splitter) if judged else np.zeros(len(X), dtype=bool)
        learning = np.sort(splitter.permutation(np.flatnonzero(~held_out))[:MAX_LEARNING_ROWS])
        rounds = weighting_rounds(X[learning], y[learning], self, drawer)
        rounds = tqdm(rounds, total=self.n_rounds + 1, unit=" rounds", disable=not self.verbose)
        self._stages, weights = zip(*rounds, strict=True)

        residuals = [
            y[held_out] - stage.predict(X[held_out]) if held_out.any() else stage.fit.residuals
            for stage in self._stages
        ]
        self.round_errors_ = np.sqrt(np.mean(np.square(residuals), axis=1))
        self.round_weights_ = self._by_column(np.array(weights))
        self.best_round_ = int(self.round_errors_.argmin())
        self.relative_error_ = float(self.round_errors_.min())
        self._expansion = best = self._stages[self.best_round_]
        if len(learning) < len(X):
            self._expansion = replace(best, fit=ridge_path(X, best.frequencies).best_fit(y))
        self.frequencies_ = self._by_column(best.frequencies)

    def _read_law(self, inputs: Matrix) -> list[Warning]:
        """Set the map and the marginals, which `input_law` needs none of; return any doubts."""
        unnamed = reading.default_names(self.distributions, self.n_features_in_)
        self._names = getattr(self, "feature_names_in_", unnamed)
        self._map = fit_input_map(inputs, law=self.input_law, bounds=self.bounds)
        self._sample, self._common_law = designs.unrelated(inputs), LAWS[self.input_law]
        mapped, uniform = self._map(self._sample), self.input_law == "uniform"
        odd = designs.far_from_uniform((mapped + 1) / 2 if uniform else ndtr(mapped))
        self._marginals: list[Marginal] = []
        doubts: list[Warning] = []
        if self.distributions is not None or (len(odd) and uniform and self.bounds is None):
            given = reading.in_column_order(self.distributions, list(self._names))
            self._marginals = reading.read_marginals(given, self._names, inputs)
            self._map = widened(self._map, self._marginals)
        elif len(odd):
            text = (
                f"The indices are for {self.input_law} inputs, but the sample of "
                f"{list(self._names[self._map.varying[odd[:6]]])} is clearly not {self.input_law}. "
                "Unless that is by design, give distributions."
            )
            doubts.append(InputLawWarning(text))
        self._inputs = self._map(inputs)
        return doubts + designs.blind_spot(inputs, self._names, self._marginals)

    def _law(self, rng: np.random.Generator | None = None) -> Law:
        """The law of the mapped inputs; with `rng`, a bootstrap of what the sample gave of it."""
        marginals = [
            Marginal.of_sample(rng.choice(x, len(x))) if rng and own.estimated else own
            for own, x in zip(self._marginals, self._sample.T, strict=False)
        ]
        return mapped_law(self._map, marginals) if marginals else self._common_law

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
