"""A simulator's surrogate, with the analyses that are run on it."""

import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from srfstudy._numerics.arguments import check_count, check_number, seed_of
from srfstudy._numerics.arrays import Matrix
from srfstudy._numerics.threads import one_blas_thread
from srfstudy._uncertainty import designs, reading, report
from srfstudy.surrogate import doubts, runs
from srfstudy.surrogate.posterior import Posterior
from srfstudy.surrogate.sampling import first_design

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SUGGESTED = 1000
LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


class Surrogate(MultiOutputMixin, RegressorMixin, report.UncertaintyEstimator):
    """A fast stand-in for a simulator: its indices, its probabilities and the next runs to make.

    Where there are several outputs, the analyses take ``output``: a column's name or position.

    Parameters
    ----------
    distributions : list, dict or SALib problem, optional
        Each input's distribution, in the order of the columns or by their names: a frozen
        ``scipy.stats`` distribution, a list of equally likely labels, or a dict of probabilities
        by label. None, for all inputs or for one, stands for the distribution in the sample.
    correlation : array-like of shape (n_features, n_features), optional
        The correlation matrix of a Gaussian copula. By default the inputs with a distribution are
        independent, and the others have any clear correlation that the sample shows.
    random_state : int, RandomState or None, default=None
        Seeds the designs, the folds and the integration.

    Attributes
    ----------
    relative_error_ : float
        The estimated RMSE for a new run drawn from the distributions, any noise included, over
        the output's standard deviation. Several outputs count by their variances.
    output_errors_ : Series
        The same for each output.
    correlation_ : DataFrame
        The copula's correlation matrix, as given or estimated.
    weights_ : dict
        The shares of the members that are ``"smooth kriging"`` and ``"rough kriging"``.
    n_failed_ : int
        The runs that were left out because an output is NaN.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> model = Surrogate([norm(), norm()], random_state=0)
    >>> X = model.suggest(20)
    >>> model.fit(X, X[:, 0] + 2 * X[:, 1]).sensitivity()["total"].round(2).tolist()
    [0.2, 0.8]
    """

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
        """Fit to a simulator's runs.

        Parameters
        ----------
        X : array-like of shape (n_runs, n_features)
            Numbers or labels, in at most 500 columns. Each label counts as a column.
        y : array-like of shape (n_runs,) or (n_runs, n_outputs)
            Up to 1,000 outputs. NaN marks a failed run. Infinity is beyond every threshold.

        Returns
        -------
        self

        Warns
        -----
        FailedRunsWarning, DesignWarning, ExtrapolationWarning
        """
        Y, self._outputs = runs.read_outputs(y)
        table = self._table(X, reset=True)
        unnamed = reading.default_names(self.distributions, self.n_features_in_)
        self._names = getattr(self, "feature_names_in_", unnamed)
        self._groups = reading.salib_groups(self.distributions, self._names)
        inputs, law = runs.read_inputs(table, self._names, self.distributions, self.correlation)
        check_consistent_length(inputs, Y)
        finite = np.isfinite(Y).all(axis=1)
        if not finite.any():
            raise ValueError("Every run failed: y contains only NaN or infinity.")
        if (n_units := len(designs.unrelated(inputs[finite]))) < 3:
            raise ValueError(f"Only {n_units} distinct runs succeeded; 3 are the least.")
        self._posterior = Posterior(inputs, Y, law, seed_of(self.random_state))

        emulator = self._posterior.emulator
        each = [emulator.relative_error([j]) for j in range(Y.shape[1])]
        self.output_errors_ = pd.Series(each, index=self._outputs, name="relative_error")
        self.relative_error_ = emulator.relative_error(self._chosen(None))
        self.correlation_ = pd.DataFrame(law.correlation, self._names, self._names)
        rough = [member.rough for own in emulator.ensembles for member in own.members]
        share = float(np.mean(rough or 0))
        self.weights_ = {"smooth kriging": 1 - share, "rough kriging": share}
        self.n_failed_ = int(np.isnan(Y).any(axis=1).sum())
        self._doubts = doubts.of_law(law, self._names) + doubts.of_fit(self.output_errors_)
        if self.correlation is None:
            missed = doubts.of_dependence(inputs, Y, law, emulator, self._names)
            self._posterior.counts_runs = bool(missed and law.estimated.all())
            self._doubts += missed
        for doubt in doubts.of_runs(inputs, Y, law.marginals, self._names):
            warnings.warn(doubt, stacklevel=3)
        return self

    @one_blas_thread()
    def predict(self, X: ArrayLike) -> Matrix:
        """Predict the outputs of new runs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Infinite where runs like these were.
        """
        inputs = self._checked(X)
        values = self._posterior.predict(inputs)
        return values[:, 0] if len(self._outputs) == 1 else values

    @one_blas_thread()
    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.9, *, output: Any = None
    ) -> Matrix:
        """Bounds on the outputs of new runs, noise included.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        coverage : float, default=0.9
        output : name or position, optional

        Returns
        -------
        ndarray of shape (n_samples, 2), or (n_samples, n_outputs, 2) for several outputs
        """
        inputs, chosen = self._checked(X), self._chosen(output)
        bounds = self._posterior.interval(inputs, chosen, report.check_level(coverage, "coverage"))
        return bounds[:, 0] if len(chosen) == 1 else bounds

    @one_blas_thread()
    def sensitivity(
        self, groups: Any = None, *, confidence: float = 0.95, output: Any = None
    ) -> pd.DataFrame:
        """Each input's, or each group's, share of the output's variance.

        Parameters
        ----------
        groups : dict or list, optional
            The inputs of each group, by name or position, as ``{"soil": ["c", "phi"]}``; or a
            group's label for each input. An input in no group stands alone. By default a SALib
            problem's groups, if it has any.
        confidence : float, default=0.95
        output : name or position, optional
            By default all outputs, each weighed by its variance. Calls after the first are free.

        Returns
        -------
        DataFrame
            The columns ``first_order``, ``total`` and ``shapley``, each also with ``_low`` and
            ``_high``. For correlated inputs read ``shapley``: an input's first-order index includes
            what it tells of the others, and its total index leaves out what they tell of it.
        """
        report.check_level(confidence, "confidence")
        chosen = self._chosen(output)
        masks = reading.read_groups(self._groups if groups is None else groups, self._names)
        self._warn_of_doubts()
        shares = self._posterior.group_shares(np.array(list(masks.values())), chosen)
        error = self._posterior.emulator.relative_error(chosen)
        kinds = dict(zip(report.KINDS, shares, strict=True))
        return report.index_table(kinds, list(masks), error, confidence)

    @one_blas_thread()
    def interactions(
        self, *, max_inputs: int = 12, confidence: float = 0.95, output: Any = None
    ) -> pd.DataFrame:
        """The second-order Sobol' indices, which are defined for independent inputs only.

        Parameters
        ----------
        max_inputs : int, default=12
            Only so many inputs, those with the most interaction, are paired.
        confidence : float, default=0.95
        output : name or position, optional

        Returns
        -------
        DataFrame
            A row a pair, the largest first. The columns are ``first``, ``second`` and
            ``second_order``, the last also with ``_low`` and ``_high``.
        """
        check_count("max_inputs", max_inputs, 2)
        report.check_level(confidence, "confidence")
        chosen, posterior = self._chosen(output), self._posterior
        if linked := list(self._names[posterior.law.linked]):
            text = f"Pair interactions are defined for independent inputs, and {linked} are not."
            if self.correlation is not None:
                raise ValueError(f"{text} Use sensitivity(), or fit without correlation.")
            self._doubts.append(report.DependentInputsWarning(f"{text} These take them to be."))
        self._warn_of_doubts()
        singles = np.eye(self.n_features_in_, dtype=bool)
        among = np.arange(len(singles))
        if len(among) > max_inputs:
            first, total, _ = posterior.group_shares(singles, chosen)[:, 0]
            among = report.most_interacting(first, total, max_inputs)
        shares = posterior.pair_shares(singles[among], chosen)
        error = posterior.emulator.relative_error(chosen)
        return report.pair_table(self._names[among], shares, error, confidence)

    def plot_sensitivity(
        self,
        groups: Any = None,
        *,
        max_inputs: int = 15,
        ax: "Axes | None" = None,
        output: Any = None,
    ) -> "Axes":
        """Draw bars of `sensitivity`'s `max_inputs` leading rows on `ax`, with 95% intervals."""
        check_count("max_inputs", max_inputs)
        table = self.sensitivity(groups, output=output)
        return report.plot_indices(table.nlargest(max_inputs, "shapley"), ax)

    @one_blas_thread()
    def output_summary(
        self, levels: ArrayLike = LEVELS, *, output: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The moments and quantiles of a new run, with its noise and the surrogate's doubt.

        Parameters
        ----------
        levels : array-like of probabilities
        output : name or position, optional

        Returns
        -------
        Series, or a DataFrame with a column for each of several outputs
            ``mean``, ``std``, ``variance``, ``skewness`` and ``kurtosis`` (0 for a normal output),
            which are those of the finite outputs; and one entry a level, such as ``95%``.
        """
        probabilities = [report.check_level(level, "levels") for level in np.ravel(levels)]
        chosen = self._chosen(output)
        self._warn_of_doubts()
        table = self._posterior.summary(chosen, probabilities)
        if len(chosen) == 1:
            return table[0].rename("output")
        return table.set_axis(self._outputs, axis=1)

    @one_blas_thread()
    def exceedance(self, threshold: float, *, output: Any = None) -> float:
        """The probability that a new run's output is above `threshold`.

        Parameters
        ----------
        threshold : float
        output : name or position, optional

        Returns
        -------
        float
            The mean over the simulators that the runs allow, noise included. The rarer side is
            integrated, so ``1 - exceedance(threshold)`` is as precise for a lower tail.
        """
        chosen = self._event(threshold, output)
        self._warn_of_doubts()
        return self._posterior.exceedance(threshold, chosen)

    @one_blas_thread()
    def exceedance_interval(
        self, threshold: float, confidence: float = 0.95, *, output: Any = None
    ) -> tuple[float, float]:
        """Bounds on `exceedance`, which more runs from `suggest` narrow.

        Parameters
        ----------
        threshold : float
        confidence : float, default=0.95
        output : name or position, optional

        Returns
        -------
        low, high : float
        """
        report.check_level(confidence, "confidence")
        chosen = self._event(threshold, output)
        self._warn_of_doubts()
        return self._posterior.exceedance_bounds(threshold, chosen, confidence)

    @one_blas_thread()
    def suggest(
        self, n: int, threshold: float | None = None, *, output: Any = None
    ) -> Matrix | pd.DataFrame:
        """The inputs of the next runs: before a fit, a space-filling design.

        Parameters
        ----------
        n : int
            The number of runs: at most 100,000, or 1,000 after a fit.
        threshold : float, optional
            Choose the runs that best settle ``exceedance(threshold)``. By default they lower the
            error everywhere. A first design is the same either way.
        output : name or position, optional

        Returns
        -------
        ndarray or DataFrame of shape (n, n_features)
            A frame if the fit had one or, before a fit, if `distributions` go by name.
        """
        check_count("n", n)
        fitted = hasattr(self, "relative_error_")
        check_number("n", n, 1, MOST_SUGGESTED if fitted else 100 * MOST_SUGGESTED)
        if fitted:
            chosen = self._chosen(output) if threshold is None else [self._event(threshold, output)]
            law, X = self._posterior.law, self._posterior.next_runs(n, chosen, threshold)
            names = getattr(self, "feature_names_in_", None)
        else:
            law, names = runs.stated_law(self.distributions, self.correlation)
            X = first_design(law, n, seed_of(self.random_state))
        if len(X) < n:
            raise ValueError(f"The discrete inputs leave only {len(X)} new runs, and n is {n}.")
        table = pd.DataFrame(X, columns=names)
        for i, marginal in enumerate(law.marginals):
            if marginal.labels:
                table.isetitem(i, pd.Categorical.from_codes(X[:, i].astype(int), marginal.labels))
        return table.to_numpy(copy=True) if names is None else table

    def _table(self, X: ArrayLike, *, reset: bool) -> pd.DataFrame:
        """`X` as a frame, with its columns noted or checked. It may still hold labels."""
        values = X
        if not isinstance(X, pd.DataFrame):
            values = check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(values)

    def _checked(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self, "relative_error_")
        labels = [marginal.labels for marginal in self._posterior.law.marginals]
        table = runs.coded(self._table(X, reset=False), labels, self._names)
        return check_array(table, dtype=float, input_name="X")

    def _chosen(self, output: Any) -> list[int]:
        """The positions of the outputs that are meant."""
        check_is_fitted(self, "output_errors_")
        known = self._outputs
        if output is None:
            return list(range(len(known)))
        if output in known:
            return [known.index(output)]
        if isinstance(output, Integral) and -len(known) <= int(output) < len(known):
            return [int(output) % len(known)]
        listed = f"{known}" if len(known) <= 10 else f"{known[0]!r} to {known[-1]!r}"
        raise ValueError(f"output {output!r} is unknown: the outputs are {listed}.")

    def _event(self, threshold: float, output: Any) -> int:
        chosen = self._chosen(output)
        if not isinstance(threshold, Real) or np.isnan(threshold):
            raise ValueError(f"threshold must be a number; got {threshold!r}.")
        if len(chosen) > 1:
            raise ValueError(f"A threshold is for one of the {len(chosen)} outputs: give output.")
        return chosen[0]
