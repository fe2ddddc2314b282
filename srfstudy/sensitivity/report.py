"""The tables, warnings and plot that a fitted Fourier surrogate gives of its sensitivities."""

import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.sensitivity.designs import families
from srfstudy.sensitivity.index_checks import (
    bootstrap_coefficients,
    bootstrap_interval,
    dependent_inputs,
)
from srfstudy.sensitivity.input_laws import InputLaw, InputMap, QuadratureLaw, contradicting_inputs
from srfstudy.sensitivity.selection import Surrogate
from srfstudy.sensitivity.sobol import pair_variances, sobol_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = ("first_order", "total", "shapley", "derivative")
LARGEST_UNEXPLAINED_SHARE = 0.1


class PoorSurrogateWarning(UserWarning):
    """The surrogate misses so much of the variance that its indices may not be the target's."""


class DependentInputsWarning(UserWarning):
    """The training inputs are dependent, and the indices take them as independent."""


class DesignWarning(UserWarning):
    """The design of the runs hides part of the function, so the error may be understated."""


class InputLawWarning(UserWarning):
    """The sample contradicts the law under which the indices are computed."""


def check_level(level: float, name: str) -> float:
    """The probability, or a `ValueError` unless it lies strictly between 0 and 1."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"{name} must lie between 0 and 1; got {level!r}.")
    return level


def poor_surrogate(relative_error: float) -> PoorSurrogateWarning | None:
    """The warning for a surrogate with this error, if it is due."""
    if (unexplained := relative_error**2) <= LARGEST_UNEXPLAINED_SHARE:
        return None
    return PoorSurrogateWarning(
        f"The surrogate leaves {min(unexplained, 1):.0%} of the variance unexplained on unseen "
        "rows, and its results describe only the rest. Unless that is noise, more rows may "
        "change them."
    )


def plot_indices(shown: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw bars of a table of indices, with its intervals if it has any."""
    if ax is None:
        from matplotlib import pyplot  # Here, so that fitting never loads it.

        ax = pyplot.subplots(figsize=(7, 1.2 + 0.4 * len(shown)), layout="constrained")[1]
    places = np.arange(len(shown))
    titles = {"first_order": "First order", "shapley": "Shapley", "total": "Total"}
    for offset, (name, title) in enumerate(titles.items(), start=-1):
        heights = places + 0.27 * offset
        ax.barh(heights, shown[name], height=0.25, label=title)
        if f"{name}_low" in shown:
            ax.hlines(heights, shown[f"{name}_low"], shown[f"{name}_high"], color="black")
    ax.set_yticks(places, shown.index, parse_math=False)
    ax.set(ylim=(len(shown) - 0.4, -0.6), xlabel="Share of the variance")
    ax.legend(loc="lower right")
    return ax


class SensitivityMixin:
    """The sensitivity analysis of `SensitivityRFERegressor`."""

    n_features_in_: int
    relative_error_: float
    _surrogate: Surrogate
    _law: InputLaw | QuadratureLaw
    _law_name: str
    _blind_spot: str | None
    _map: InputMap
    _inputs: Matrix
    _seed: int
    _labels: Vector

    @one_blas_thread()
    def sensitivity(self, *, n_resamples: int = 0, confidence: float = 0.95) -> pd.DataFrame:
        """The surrogate's indices, in closed form, for independent inputs.

        Parameters
        ----------
        n_resamples : int, default=0
            If positive, add bootstrap intervals as columns such as ``total_low`` and
            ``total_high``. They hold the frequencies fixed, and so cannot allow for effects that
            the surrogate misses.
        confidence : float, default=0.95

        Returns
        -------
        DataFrame
            A row an input. ``first_order``, ``total`` and ``shapley`` are shares of the
            surrogate's variance; ``derivative`` is the mean squared slope, scaled so that it
            bounds ``total`` from above; with `distributions` it is scaled by the input's variance,
            and is no bound. A constant column or surrogate has zeros.

        Warns
        -----
        PoorSurrogateWarning, DependentInputsWarning, InputLawWarning, DesignWarning
        """
        check_scalar(n_resamples, "n_resamples", Integral, min_val=0)
        check_level(confidence, "confidence")
        self._warn_of_doubts()
        expansion = self._surrogate.expansion
        coefficients = expansion.fit.coefficients[None]
        if n_resamples:
            rng = np.random.default_rng([self._seed, 1])
            refits = bootstrap_coefficients(self._inputs, expansion, n_resamples, rng)
            coefficients = np.vstack([coefficients, refits])
        indices = sobol_indices(expansion.frequencies, coefficients, self._law)
        columns = {name: getattr(indices, name)[0] for name in COLUMNS}
        for name in COLUMNS if n_resamples else ():
            ends = bootstrap_interval(columns[name], getattr(indices, name)[1:], confidence)
            ends = ends if name == "derivative" else np.minimum(ends, 1)
            columns[f"{name}_low"], columns[f"{name}_high"] = ends
        table = pd.DataFrame(columns, index=self._map.varying)
        return table.reindex(range(self.n_features_in_), fill_value=0.0).set_axis(self._labels)

    @one_blas_thread()
    def interactions(self, *, max_inputs: int = 100) -> pd.DataFrame:
        """The second-order Sobol' indices: a row a pair of inputs, the largest first.

        The columns are ``first``, ``second`` and ``second_order``. Only the `max_inputs` inputs
        with the most interaction (total less first-order index) are paired.
        """
        check_scalar(max_inputs, "max_inputs", Integral, min_val=2)
        self._warn_of_doubts()
        expansion = self._surrogate.expansion
        terms = (expansion.frequencies, expansion.fit.coefficients, self._law)
        indices = sobol_indices(*terms, shapley=False)
        among = np.sort(np.argsort(indices.first_order - indices.total)[:max_inputs])
        shares = pair_variances(*terms, among=among) / (indices.variance or np.inf)
        names, (i, j) = self._labels[self._map.varying[among]], np.triu_indices(len(among), 1)
        table = pd.DataFrame({"first": names[i], "second": names[j], "second_order": shares[i, j]})
        return table.sort_values("second_order", ascending=False, kind="stable", ignore_index=True)

    def plot_sensitivity(
        self, *, max_inputs: int = 15, n_resamples: int = 0, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw bars of the leading inputs' indices, with 95% intervals if `n_resamples` is set."""
        check_scalar(max_inputs, "max_inputs", Integral, min_val=1)
        shown = self.sensitivity(n_resamples=n_resamples).nlargest(max_inputs, "total")
        return plot_indices(shown, ax)

    def _warn_of_doubts(self) -> None:
        check_is_fitted(self, "relative_error_")
        if poor := poor_surrogate(self.relative_error_):
            warnings.warn(poor, stacklevel=4)
        if self._blind_spot:
            warnings.warn(self._blind_spot, DesignWarning, stacklevel=4)
        if isinstance(self._law, InputLaw):
            distinct = self._inputs[np.unique(families(self._inputs), return_index=True)[1]]
            if len(odd := contradicting_inputs(distinct, self._law_name)):
                warnings.warn(
                    f"The indices are for {self._law_name} inputs, but the sample of "
                    f"{list(self._labels[self._map.varying[odd[:6]]])} is clearly not "
                    f"{self._law_name}. Unless that is by design, give distributions.",
                    InputLawWarning,
                    stacklevel=4,
                )
        if pair := dependent_inputs(self._inputs):
            first, second = self._labels[self._map.varying[list(pair)]]
            warnings.warn(
                f"The inputs are dependent, {first!r} and {second!r} among them. The indices "
                "take them as independent, and so rest on the surrogate where it had no data.",
                DependentInputsWarning,
                stacklevel=4,
            )
