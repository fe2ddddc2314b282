"""A linear model whose errors are shared within units or persist in time, fitted by REML."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize, sparse, special

from srfstudy._numerics.arrays import Matrix, Vector

LEVEL = 0.05
_UNEVEN_LEVEL = 0.2  # Uneven noise is common among rows, so weak evidence of it is enough.


@dataclass(frozen=True)
class Errors:
    """How the rows' errors are related.

    Attributes
    ----------
    weights : ndarray
        The inverse of each row's variance, up to a factor.
    units : ndarray of int
        Codes from 0. The rows of one unit share a random intercept.
    previous : ndarray of int, optional
        Each row's predecessor in its series, or -1. Errors are then AR(1), with no intercepts.
    """

    weights: Vector
    units: Vector
    previous: Vector | None = None

    @cached_property
    def members(self) -> sparse.csr_array:
        """A row for each unit, which sums its rows."""
        return sparse.csr_array((np.ones(len(self.units)), (self.units, range(len(self.units)))))

    @property
    def has_intercepts(self) -> bool:
        """Whether some unit has several rows to share one."""
        return self.previous is None and self.members.shape[0] < len(self.units)

    def whiten(self, columns: Matrix, odds: float) -> tuple[Matrix, float]:
        """The columns with independent errors, and the log determinant of their covariance.

        `odds` is r / (1 - r), for the correlation r within a unit or between neighbours.
        """
        roots = np.sqrt(self.weights)[:, None]
        if not odds:
            return roots * columns, 0.0
        if self.previous is not None:
            scaled, r, is_first = roots * columns, odds / (1 + odds), self.previous < 0
            white = scaled - r * scaled[self.previous]
            white[is_first] = np.sqrt(1 - r**2) * scaled[is_first]
            return white, -is_first.sum() * np.log(1 - r**2)
        sizes = (self.members @ self.weights)[:, None]
        means = self.members @ (roots**2 * columns) / sizes
        shared = (1 - (1 + odds * sizes) ** -0.5) * means
        return roots * (columns - shared[self.units]), np.log1p(odds * sizes).sum()


class MixedModel:
    """The generalised least squares fit of `y` on a `design` of full rank.

    Attributes
    ----------
    coefficients : ndarray
    variance : float
        Of the whitened errors.
    evidence : float
        The likelihood-ratio statistic for related errors, against independent ones.
    bic : float
    """

    def __init__(self, design: Matrix, y: Vector, errors: Errors) -> None:
        self.errors, self.df = errors, len(y) - design.shape[1]
        both = np.column_stack([design, y])
        floor = 1e-20 * (y @ y) + 1e-300  # An exact fit leaves only rounding.

        def deviance(odds: float) -> float:
            white, log_det = errors.whiten(both, odds)
            squares = np.diag(np.linalg.qr(white, mode="r")) ** 2
            return self.df * np.log(squares[-1] + floor) + np.log(squares[:-1]).sum() + log_det

        self.odds = self.evidence = 0.0
        if errors.has_intercepts or errors.previous is not None:
            best = optimize.minimize_scalar(
                lambda t: deviance(np.exp(t)), bounds=(-9, 12), options={"xatol": 0.02}
            )
            self.odds, self.evidence = np.exp(best.x), deviance(0) - best.fun
        white, log_det = errors.whiten(both, self.odds)
        self._q, self._r = np.linalg.qr(white[:, :-1])
        self._scores = self._q.T @ white[:, -1]
        self._residuals = white[:, -1] - self._q @ self._scores
        self.variance = (self._residuals @ self._residuals + floor) / self.df
        self.coefficients = linalg.solve_triangular(self._r, self._scores)
        self.bic = len(y) * np.log(self.variance * self.df) + log_det - self.df * np.log(len(y))

    def screen(self, columns: Matrix) -> tuple[float, Matrix, float]:
        """What more `columns` would add, if the errors' correlation stayed as it is.

        Returns a normal score of their F test, the rotation that leaves out their combinations
        which the design has already, and the largest share of a combination that it lacks.
        """
        white = self.errors.whiten(columns, self.odds)[0]
        new = white - self._q @ (self._q.T @ white)
        sizes, rotation = np.linalg.eigh(new.T @ new)
        rotation = rotation[:, sizes > 1e-8 * (white**2).sum() + 1e-300]
        sizes, n_new = sizes[len(sizes) - rotation.shape[1] :], rotation.shape[1]
        if not 0 < n_new < self.df - 2:
            return -np.inf, rotation[:, :0], 0.0
        gain = ((self._residuals @ new @ rotation) ** 2 / sizes).sum() / (self.variance * self.df)
        ratio = np.cbrt(gain / n_new * (self.df - n_new) / max(1 - gain, 1e-16))
        top, bottom = 2 / (9 * n_new), 2 / (9 * (self.df - n_new))
        # Paulson's approximation, since p-values would underflow.
        score = ((1 - bottom) * ratio - 1 + top) / np.sqrt(top + bottom * ratio**2)
        return score, rotation, (sizes / ((white @ rotation) ** 2).sum(axis=0)).max()

    def p_value(self, places: Vector) -> float:
        """The F test that the coefficients at these `places` are all 0."""
        axes = np.linalg.qr(self.root(np.eye(len(self._r))[places]))[0]
        variance, df = self._error(axes)
        ratio = np.mean((axes.T @ self._scores) ** 2) / variance
        return float(special.fdtrc(len(places), df, ratio))

    def margin(self, contrast: Vector) -> float:
        """Half the width of the 95% interval of ``contrast @ coefficients``."""
        root = self.root(contrast[None])
        if not (length := np.linalg.norm(root)):
            return 0.0
        variance, df = self._error(root / length)
        return float(length * np.sqrt(variance) * special.stdtrit(df, 1 - LEVEL / 2))

    def root(self, contrasts: Matrix) -> Matrix:
        """A column for each contrast, whose products times `variance` are their covariances."""
        return linalg.solve_triangular(self._r, contrasts.T, trans="T")

    def _error(self, axes: Matrix) -> tuple[float, float]:
        """The errors' variance along orthonormal `axes` of the design, and its degrees of freedom.

        The cluster-robust variance replaces the model's where it is clearly larger, as it is for
        uneven noise or slopes that differ by unit. Used always, it would cost small tables power.
        """
        rows, members = self._q @ axes, self.errors.members
        df = self._satterthwaite(rows) if self.errors.has_intercepts else self.df
        robust = ((members @ (rows * self._studentised[:, None])) ** 2).sum() / axes.shape[1]
        shares = members @ (rows**2).mean(axis=1)
        robust_df = 1 / (shares @ shares)
        chance_df = robust_df * 2 / max(2, np.var(self._studentised**2))
        level = LEVEL if self.errors.has_intercepts else _UNEVEN_LEVEL
        if robust * chance_df > special.chdtri(chance_df, level):
            return robust * self.variance, min(df, robust_df)
        return self.variance, df

    @cached_property
    def _studentised(self) -> Vector:
        unfitted = (1 - (self._q**2).sum(axis=1)).clip(min=1e-9)
        return self._residuals / np.sqrt(self.variance * unfitted)

    def _satterthwaite(self, rows: Matrix) -> float:
        """Degrees of freedom: the units' for a contrast between them, the rows' for one within."""
        intercepts, information = self._information
        gradient = np.array([1, ((intercepts @ rows) ** 2).sum() / rows.shape[1]])
        return max(1 / (gradient @ np.linalg.solve(information, gradient)), 0.1)

    @cached_property
    def _information(self) -> tuple[sparse.csr_array, Matrix]:
        """The whitened intercepts, and twice REML's information on the two variances."""
        ones = self.errors.whiten(np.ones((len(self._q), 1)), self.odds)[0][:, 0]
        ones /= np.sqrt((self.errors.members @ ones**2).mean())
        intercepts = self.errors.members @ sparse.diags_array(ones)
        sizes, fitted = intercepts @ ones, intercepts @ self._q
        explained = (fitted**2).sum(axis=1)
        trace = (sizes - explained).sum()
        square = sizes @ (sizes - 2 * explained) + ((fitted.T @ fitted) ** 2).sum()
        return intercepts, np.array([[self.df, trace], [trace, square + 1e-6]])
