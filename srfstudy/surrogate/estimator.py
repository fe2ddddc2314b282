"""A simulator's surrogate, with the analyses that are run on it."""

import warnings
from itertools import combinations
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.targets import level_and_unit, validate_regression
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.sensitivity.designs import blind_spot, families, gridded
from srfstudy.sensitivity.distributions import input_names, is_salib_problem, read_marginals
from srfstudy.sensitivity.index_checks import dependent_inputs
from srfstudy.sensitivity.report import (
    DependentInputsWarning,
    DesignWarning,
    check_level,
    plot_indices,
    poor_surrogate,
)
from srfstudy.surrogate import doubts
from srfstudy.surrogate.ensemble import fit_ensemble
from srfstudy.surrogate.indices import KINDS, Shares, group_shares, interval, pair_shares
from srfstudy.surrogate.inputs import JointDistribution, read_correlation, read_groups
from srfstudy.surrogate.tails import tail_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ERROR_POINTS, SUMMARY_POINTS = 4096, 65_536
MOST_INPUTS = 500
LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


class Surrogate(RegressorMixin, BaseEstimator):
    """A fast stand-in for a simulator, with its sensitivity indices and output statistics.

    Parameters
    ----------
    distributions : list, dict or SALib problem, optional
        A frozen `scipy.stats` distribution, continuous or discrete, for each input: in the order
        of the columns, or by their names. None, for all inputs or for one, stands for the
        input's distribution in the sample.
    correlation : array-like of shape (n_features, n_features), optional
        The correlation matrix of a Gaussian copula. By default the inputs are independent.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    relative_error_ : float
        The estimated RMSE for a new run drawn from the distributions, any noise included, over
        the output's standard deviation.
    weights_ : dict
        Each member's weight in the prediction.
    n_failed_ : int
        The runs that were left out because their output is missing or infinite.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> X = norm.rvs(size=(40, 2), random_state=0)
    >>> model = Surrogate([norm(), norm()], random_state=0).fit(X, X[:, 0] + 2 * X[:, 1])
    >>> model.sensitivity()["total"].round(2).tolist()
    [0.2, 0.8]
    """

    _joint: JointDistribution
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "distributions": "no_validation",
        "correlation": "no_validation",
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        distributions: Any = None,
        correlation: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        self.distributions = distributions
        self.correlation = correlation
        self.random_state = random_state

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to the runs' inputs X, shape (n_runs, n_features), and their output y.

        Warns
        -----
        FailedRunsWarning, DesignWarning, ExtrapolationWarning
        """
        self._validate_params()
        _require_numbers(X)
        filled, failed = _without_failures(y)
        inputs, output = validate_regression(self, X, filled, ensure_min_samples=3)
        if inputs.shape[1] > MOST_INPUTS:
            raise ValueError(f"X has {inputs.shape[1]} inputs; Surrogate takes {MOST_INPUTS}.")
        self._read_distributions(inputs)
        self._seed = check_random_state(self.random_state).randint(2**30)
        runs, output = inputs[~failed], output[~failed]
        self._level, self._unit = level_and_unit(output)
        self._range = output.min(), output.max()

        units = families(runs)
        self._n_units = units.max() + 1
        if self._n_units < 3:
            raise ValueError(f"Only {self._n_units} distinct runs succeeded; 3 are the least.")
        new = self._joint.sample(ERROR_POINTS, self._seed)
        standard = (output - self._level) / self._unit
        levels = gridded(runs, self._joint.marginals)
        self._ensemble = fit_ensemble(runs, standard, units, levels, new, self._seed)
        self._joint = self._joint.ranked_for(self._ensemble.predict, self._seed)
        self.weights_ = dict(self._ensemble.weights)
        error = self._ensemble.error
        self.relative_error_ = float(
            error / (np.hypot(self._ensemble.predict(new).std(), error) or 1)
        )
        self.n_failed_ = int(failed.sum())
        self._find_doubts(inputs, failed)
        for doubt in self._fit_doubts:
            warnings.warn(doubt, stacklevel=3)
        return self

    @one_blas_thread()
    def predict(self, X: ArrayLike) -> Vector:
        """The predicted output, shape (n_samples,)."""
        inputs = self._checked(X)
        return self._level + self._unit * self._ensemble.predict(inputs)

    @one_blas_thread()
    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Matrix:
        """Bounds that hold a new run's output with probability `coverage`; (n_samples, 2)."""
        inputs = self._checked(X)
        check_level(coverage, "coverage")
        return self._level + self._unit * self._ensemble.interval(inputs, coverage)

    @one_blas_thread()
    def sensitivity(self, groups: Any = None, *, confidence: float = 0.95) -> pd.DataFrame:
        """Each input's, or each group's, share of the output's variance.

        Parameters
        ----------
        groups : dict or list, optional
            The inputs of each group, by name or position, as ``{"soil": ["c", "phi"]}``; or a
            group's label for each input. An input in no group stands alone. By default a SALib
            problem's groups, if it has any.
        confidence : float, default=0.95

        Returns
        -------
        DataFrame
            The columns ``first_order``, ``total`` and ``shapley``, each also with ``_low`` and
            ``_high``. The intervals allow for the surrogate's error, for that of integration, and
            for distributions that are the sample's. With `correlation`, read ``shapley``: an
            input's first-order index includes what it tells of the others, and its total index
            leaves out what they tell of it.

        Warns
        -----
        PoorSurrogateWarning, DependentInputsWarning, SampleDistributionWarning
            And again those of `fit`.
        """
        check_level(confidence, "confidence")
        self._warn_of_doubts()
        masks = read_groups(self._groups if groups is None else groups, self._names)
        shares = self._shares(np.array(list(masks.values())))
        first, total, shapley = np.clip(shares.value, 0, 1).reshape(len(KINDS), -1)
        if self._joint.independent:  # Only the error of integration can disturb their order.
            first, total = np.minimum(first, shapley), np.maximum(total, shapley)
        index = np.concatenate([first, total, shapley])
        low, high = (end.reshape(3, -1) for end in self._interval(index, shares, confidence))
        columns = dict(zip(KINDS, (first, total, shapley), strict=True))
        for kind, lows, highs in zip(KINDS, low, high, strict=True):
            columns |= {f"{kind}_low": lows, f"{kind}_high": highs}
        return pd.DataFrame(columns, index=list(masks))

    @one_blas_thread()
    def interactions(self, *, max_inputs: int = 12, confidence: float = 0.95) -> pd.DataFrame:
        """The second-order Sobol' indices: a row a pair of inputs, the largest first.

        The columns are ``first``, ``second`` and ``second_order``, the last also with ``_low``
        and ``_high``. Only the `max_inputs` inputs with the most interaction are paired. These
        indices are defined for independent inputs only.
        """
        check_scalar(max_inputs, "max_inputs", Integral, min_val=2)
        check_level(confidence, "confidence")
        self._warn_of_doubts()
        if not self._joint.independent:
            raise ValueError(
                "Pair interactions are defined for independent inputs, and correlation is given. "
                "Use sensitivity(), or fit without correlation."
            )
        singles = self._shares(np.eye(self.n_features_in_, dtype=bool))
        first, total, _ = singles.value.reshape(len(KINDS), -1)
        among = np.sort(np.argsort(first - total)[:max_inputs])
        table = pd.DataFrame(combinations(self._names[among], 2), columns=["first", "second"])
        index = low = high = np.zeros(0)
        if len(table):
            variance = singles.variance.mean()
            shares = pair_shares(self._ensemble.predict, self._joint, among, self._seed, variance)
            index = np.clip(shares.value, 0, 1)
            low, high = self._interval(index, shares, confidence)
        table = table.assign(second_order=index, second_order_low=low, second_order_high=high)
        return table.sort_values("second_order", ascending=False, kind="stable", ignore_index=True)

    def plot_sensitivity(
        self, groups: Any = None, *, max_inputs: int = 15, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw bars of the leading inputs' or groups' indices, with 95% intervals."""
        check_scalar(max_inputs, "max_inputs", Integral, min_val=1)
        return plot_indices(self.sensitivity(groups).nlargest(max_inputs, "shapley"), ax)

    @one_blas_thread()
    def output_summary(self, levels: ArrayLike = LEVELS) -> pd.Series:
        """The output's moments and quantiles under the inputs' distributions.

        The entries are ``mean``, ``std``, ``variance``, ``skewness``, ``kurtosis`` (0 for a normal
        output) and one for each of `levels`, such as ``95%``. They are the surrogate's, and so
        leave out any noise in the runs.
        """
        probabilities = [check_level(level, "levels") for level in np.ravel(levels)]
        self._warn_of_doubts()
        values = pd.Series(self._ensemble.predict(self._joint.sample(SUMMARY_POINTS, self._seed)))
        deviation = self._unit * values.std()
        summary = {"mean": self._level + self._unit * values.mean(), "std": deviation}
        summary |= {"variance": deviation**2, "skewness": values.skew(), "kurtosis": values.kurt()}
        for level in probabilities:
            summary[f"{100 * level:g}%"] = self._level + self._unit * values.quantile(level)
        return pd.Series(summary, name="output")

    @one_blas_thread()
    def exceedance(self, threshold: float) -> float:
        """The probability that the output is above `threshold`.

        The rarer side is integrated by importance sampling, so ``1 - exceedance(threshold)`` is as
        precise for a lower tail.

        Warns
        -----
        ExtrapolationWarning
            If no run reached the threshold, or the surrogate's error could double the result.
        """
        if not isinstance(threshold, Real) or np.isnan(threshold):
            raise ValueError(f"threshold must be a number; got {threshold!r}.")
        self._warn_of_doubts()
        predict, cut = self._ensemble.predict, (threshold - self._level) / self._unit
        side = -1 if np.mean(predict(self._joint.sample(256, self._seed)) > cut) > 0.5 else 1
        values, weights = tail_sample(
            lambda X: side * predict(X), self._joint, side * cut, self._seed
        )
        rare = min(weights[values > cut if side > 0 else -values <= cut].sum(), 1.0)
        least, most = (
            weights[values > side * cut + shift * self._ensemble.error].sum() for shift in (1, -1)
        )
        if not self._range[0] <= threshold < self._range[1]:
            warnings.warn(
                f"The threshold {threshold:g} lies beyond the runs, whose outputs go from "
                f"{self._range[0]:g} to {self._range[1]:g}, so the probability is extrapolated. "
                "Confirm it with runs near the threshold.",
                doubts.ExtrapolationWarning,
                stacklevel=3,
            )
        elif most > 4 * least:
            warnings.warn(
                f"The runs hardly support the threshold {threshold:g}: a shift by the surrogate's "
                f"error moves the tail's probability from {least:.2g} to {most:.2g}.",
                doubts.ExtrapolationWarning,
                stacklevel=3,
            )
        return float(rare if side > 0 else 1 - rare)

    def _read_distributions(self, inputs: Matrix) -> None:
        self._names, named = input_names(self, self.distributions)
        marginals = read_marginals(self.distributions, inputs, self._names, named=named)
        self._joint = JointDistribution(marginals, read_correlation(self.correlation, self._names))
        self._groups: dict[str, list[str]] = {}
        problem = self.distributions if is_salib_problem(self.distributions) else {}
        if problem.get("groups") is not None:
            members = np.array(problem.get("names", self._names), dtype=object)
            for label, mask in read_groups(problem["groups"], members).items():
                self._groups[label] = list(members[mask])

    def _find_doubts(self, inputs: Matrix, failed: Vector) -> None:
        """Keep the warnings that `fit` gives, and the further ones that every analysis gives."""
        runs, names, marginals = inputs[~failed], self._names, self._joint.marginals
        self._fit_doubts: list[Warning] = []
        if failed.any():
            text = doubts.describe_failures(inputs, failed, names)
            self._fit_doubts.append(doubts.FailedRunsWarning(text))
        elif beyond := doubts.unexplored(runs, marginals, names):
            self._fit_doubts.append(doubts.ExtrapolationWarning(beyond))
        if hidden := blind_spot(runs, names, marginals):
            self._fit_doubts.append(DesignWarning(hidden))

        self._doubts = list(self._fit_doubts)
        if poor := poor_surrogate(self.relative_error_):
            self._doubts.append(poor)
        if estimated := [name for name, m in zip(names, marginals, strict=True) if m.estimated]:
            which = "any input" if len(estimated) == len(names) else estimated
            text = (
                f"No distribution was given for {which}, so the results are for each input's "
                "distribution in the sample. Give distributions if the runs are a design."
            )
            self._doubts.append(doubts.SampleDistributionWarning(text))
        if self.correlation is None and (pair := dependent_inputs(inputs)):
            first, second = names[list(pair)]
            text = (
                f"The inputs are dependent in the sample, {first!r} and {second!r} among them, but "
                "the results take them as independent. Give their correlation."
            )
            self._doubts.append(DependentInputsWarning(text))

    def _warn_of_doubts(self) -> None:
        check_is_fitted(self, "relative_error_")
        for doubt in self._doubts:
            warnings.warn(doubt, stacklevel=4)

    def _shares(self, masks: Matrix) -> Shares:
        # Integrating far more precisely than the surrogate knows the function gains nothing.
        tolerance = max(5e-4, 0.4 * self.relative_error_ / np.sqrt(self._n_units))
        return group_shares(self._ensemble.predict, self._joint, masks, self._seed, tolerance)

    def _interval(self, index: Vector, shares: Shares, confidence: float) -> tuple[Vector, Vector]:
        sampling = shares.sample_error(self._joint, self._seed, self._n_units)
        return interval(
            index, np.hypot(shares.integration_error(), sampling),
            error=self.relative_error_, n_runs=self._n_units, confidence=confidence,
        )  # fmt: skip

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "relative_error_")
        return validate_data(self, X, reset=False, dtype=np.float64)


def _require_numbers(X: ArrayLike) -> None:
    """Name a frame's faulty column, which scikit-learn's check does not."""
    for name, column in X.items() if isinstance(X, pd.DataFrame) else ():
        if (faulty := pd.to_numeric(column, errors="coerce").isna() | column.isna()).any():
            raise ValueError(
                f"Input {name!r} is missing (NaN) or not a number in {faulty.sum()} runs. Drop "
                "runs with gaps, and give labels as codes with a discrete distribution."
            )


def _without_failures(y: ArrayLike | None) -> tuple[Any, Vector]:
    """The output with zeros for the failed runs, and their mask."""
    if y is None:
        return None, np.zeros(0, dtype=bool)
    given = np.array(y)
    failed = np.atleast_1d(pd.isna(given))
    if given.dtype.kind in "fO":
        failed |= np.isinf(pd.to_numeric(given.ravel(), errors="coerce")).reshape(failed.shape)
        given[failed.reshape(given.shape)] = 0
    if failed.size and failed.all():
        raise ValueError("Every run failed: y contains only NaN or infinity.")
    return given, failed.ravel()
