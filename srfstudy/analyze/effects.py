"""Which inputs matter and by how much, from a regression with the errors of the right unit.

The regression holds every input's line or labels, and the curves, seasons and products of pairs
that forward selection clearly calls for. An input's test joins those of its terms by weighted
Bonferroni, with one more: of what adaptive SRF made of the input in rows that it had not seen.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.mixed_model import LEVEL, Errors, MixedModel
from srfstudy.analyze.target import Target
from srfstudy.analyze.terms import Input, Term, further_terms

# The share of the level at which each kind of term is tested. Most effects have a slope, so the
# line gets the ordinary test, and all the rest add a tenth to its false alarms.
_SHARES = {"line": 1, "curve": 0.05, "pair": 0.025}
_LEADING, _MAX_STEPS, _MAX_CANDIDATES = 30, 30, 300
# Shares of an input's variance that the other inputs leave unexplained.
_NEAR_COPY, _CROWDED = 0.05, 0.25
_SPARE_ROWS, _SPARE_SETTINGS = 5, 3  # The degrees of freedom that it takes to judge a variance.
_BAND = ("effect", "low", "high")
_POOLING = 1.0  # The likelihood ratio below which settings have no variance of their own.


@dataclass(frozen=True)
class Effect:
    """The target's mean along one input, with the others as they are in the table.

    Attributes
    ----------
    curves : DataFrame
        Its rows of ``effects.csv``.
    ends : tuple
        The two values that are compared: labels, or points within the input's usual range.
    size, low, high : float
        The change from the first end to the second, and its 95% interval.
    label : str
        The class whose probability changes most clearly; empty for a quantity.
    is_curved, partners
        Whether the curve turns, and the inputs on which it depends.
    modelled : float
        The same change in the saved model.
    """

    input: Input
    curves: pd.DataFrame
    ends: tuple
    size: float
    low: float
    high: float
    label: str
    is_curved: bool
    partners: list[str]
    modelled: float = np.nan


class Regression:
    """The response `y` on the `inputs`, of which the leading ones may get more than a line.

    With `may_pool`, the units are settings, which count only if they scatter more than their rows.

    Attributes
    ----------
    related : list of str
        The inputs that clearly go with the response when each is taken alone.
    is_wide : bool
        Whether the lines are too many, or too many and alike, to fit at once. They are then
        selected, by a test that allows for their number.
    """

    def __init__(self, inputs: list[Input], y: Vector, errors: Errors, *, may_pool: bool) -> None:
        self.y, self.errors, self.may_pool, self.terms = y, errors, may_pool, list[Term]()
        self.model = self._fit([])
        n_columns = sum(each.line.shape[1] - each.has_labels for each in inputs)
        self.is_wide = n_columns > min(len(y) - _SPARE_ROWS, _MAX_CANDIDATES)
        if len(inputs) > _LEADING and not self.is_wide:
            correlations = np.corrcoef([each.line[: len(y), 0] for each in inputs])
            inflation = np.diag(np.linalg.pinv(np.nan_to_num(correlations)))
            self.is_wide = np.median(inflation) > 1 / _CROWDED
        lines = [Term("line", {e: e.line}, len(inputs) if self.is_wide else 1) for e in inputs]
        ranked, strict = self._ranked(lines), stats.norm.isf(LEVEL / len(inputs))
        self.related = [e.name for score, term in ranked if score > strict for e in term.parts]
        if self.is_wide:
            self._select(lines)
        else:
            self._enter([term for _, term in ranked], _NEAR_COPY)
        spare = errors.units.max() + 1 - len(self.model.coefficients)
        # With few settings to spare, as in a 2 x 3 factorial, their scatter is an interaction.
        if may_pool and (spare < _SPARE_SETTINGS or self.model.evidence < _POOLING):
            self.errors = Errors(errors.weights, np.arange(len(y)))
            self.model = self._fit(self.terms)
        self._select(self._absent(lines[:_LEADING]))
        groups = errors.units if errors.has_intercepts and not may_pool else None
        self._select(further_terms(inputs[:_LEADING], groups))
        used = {each for term in self.terms for each in term.parts}
        self._enter([term for term in self._absent(lines) if used & term.parts.keys()], 0)

    def p_value(self, column: str, learnt: Vector | None) -> float:
        """The test that `column` has no effect. `learnt` is adaptive SRF's, if it clearly helps."""
        found = [1.0]
        for kind, share in _SHARES.items():
            if own := [t for t in self.terms if t.kind == kind and t.concerns(column)]:
                found.append(self.model.p_value(self.places(own)) * own[0].rivals / share)
        if learnt is not None and self.model.screen(learnt[:, None])[0] > 1:
            larger = MixedModel(np.column_stack([self.design(), learnt]), self.y, self.errors)
            if larger.coefficients[-1] > 0:
                found.append(larger.p_value(np.array([-1])))
        return min(found)

    def places(self, terms: list[Term]) -> Vector:
        """The positions of some terms' coefficients. The intercept comes first."""
        widths = [term.width for term in self.terms]
        return 1 + np.flatnonzero(np.repeat([term in terms for term in self.terms], widths))

    def design(self, along: Input | None = None, terms: list[Term] | None = None) -> Matrix:
        """A row for each row of the table, or for each point of the grid of `along`."""
        parts = [term.columns(along) for term in (self.terms if terms is None else terms)]
        return np.column_stack([np.ones(len(along.grid if along else self.y)), *parts])

    def _fit(self, terms: list[Term]) -> MixedModel:
        return MixedModel(self.design(terms=terms), self.y, self.errors)

    def _ranked(self, terms: list[Term]) -> list[tuple[float, Term]]:
        scored = [(self.model.screen(term.columns())[0], term) for term in terms]
        return sorted(scored, key=lambda pair: -pair[0])[:_MAX_CANDIDATES]

    def _absent(self, lines: list[Term]) -> list[Term]:
        present = {each for term in self.terms if term.kind == "line" for each in term.parts}
        return [term for term in lines if not present & term.parts.keys()]

    def _enter(self, lines: list[Term], least: float) -> None:
        """Add each line of which earlier terms leave over the `least` share unexplained."""
        independent = Errors(self.errors.weights, np.arange(len(self.y)))
        for term in lines:
            model = MixedModel(self.design(), self.y, independent)
            _, rotation, unexplained = model.screen(term.columns())
            if unexplained > least:
                self.terms.append(replace(term, rotation=rotation))
        self.model = self._fit(self.terms)

    def _select(self, candidates: list[Term]) -> None:
        """Add the best candidate while it passes a test corrected for the number of its kind."""
        tried = Counter(term.kind for term in candidates)
        for _ in range(_MAX_STEPS):
            candidates = [term for score, term in self._ranked(candidates) if score > -np.inf]
            if not candidates:
                return
            best = candidates.pop(0)
            term = replace(best, rotation=self.model.screen(best.columns())[1])
            model = self._fit([*self.terms, term])
            places = len(self.model.coefficients) + np.arange(term.width)
            if model.p_value(places) * tried[term.kind] < LEVEL:
                self.model, self.terms = model, [*self.terms, term]
            else:  # Later ones of its kind are weaker still.
                candidates = [other for other in candidates if other.kind != term.kind]


class Effects:
    """The regression of a `target` on the columns `X`, or one for each class against the rest.

    A skewed positive quantity is modelled by its logarithm, if that fits better.

    Parameters
    ----------
    X : DataFrame
        With the likeliest inputs first.
    target : Target
    errors, may_pool
        As in `Regression`.
    """

    def __init__(self, X: pd.DataFrame, target: Target, errors: Errors, *, may_pool: bool) -> None:
        self.inputs = {name: Input(name, name, X[name]) for name in X}
        inputs, rates = list(self.inputs.values()), target.truth / target.exposures[:, None]
        self._labels, self._range = list(target.classes) or [""], (rates.min(), rates.max())
        self._span = 1 if target.classes else np.inf
        tested = [int(rates.sum(axis=0).argmin())] if len(self._labels) == 2 else None
        self.fits = {
            code: Regression(inputs, rates[:, code], errors, may_pool=may_pool)
            for code in tested or range(len(self._labels))
        }
        self.is_logged = False
        if not target.classes and (y := rates[:, 0]).min() > 0 and stats.skew(y) > 0.5:
            logged = Regression(inputs, np.log(y), errors, may_pool=may_pool)
            if logged.model.bic + 2 * np.log(y).sum() < self.fits[0].model.bic:
                self.fits, self.is_logged = {0: logged}, True

    def p_value(self, column: str, learnt: Matrix | None = None) -> float:
        """The test that `column` has no effect on the target, or on any class."""
        own = [
            fit.p_value(column, None if learnt is None else learnt[:, code])
            for code, fit in self.fits.items()
        ]
        return min(1.0, min(own) * len(own))

    def seasons(self, column: str) -> list[Input]:
        """The seasons of a column of dates that have an effect."""
        used = [each for fit in self.fits.values() for term in fit.terms for each in term.parts]
        return [each for each in dict.fromkeys(used) if each.owner == column != each.name]

    def effect(self, along: Input) -> Effect:
        """The curve along an input, and its size."""
        code = min(self.fits, key=lambda code: self.fits[code].p_value(along.owner, None))
        fit, labels, curves = self.fits[code], self._labels, []
        for other, each in self.fits.items():
            grid, means, slopes = self._means(each, along)
            margins = np.array([each.model.margin(row) for row in slopes])
            sides = {other: means} | ({1 - other: 1 - means} if len(labels) == 2 else {})
            for side, middle in sides.items():
                ends = np.clip([middle, middle - margins, middle + margins], *self._range)
                names = {"column": along.name, "value": grid.astype(object), "class": labels[side]}
                curves.append(pd.DataFrame(names | dict(zip(_BAND, ends, strict=True))))
        grid, means, slopes = self._means(fit, along)
        first, last, is_curved = along.ends(means, fit.model.root(slopes) * fit.model.variance**0.5)
        size, margin = means[last] - means[first], fit.model.margin(slopes[last] - slopes[first])
        size, low, high = np.clip([size, size - margin, size + margin], -self._span, self._span)
        partners = [each.name for term in fit.terms if along in term.parts for each in term.parts]
        return Effect(
            input=along,
            curves=pd.concat(curves, ignore_index=True),
            ends=(grid[first], grid[last]),
            size=size,
            low=low,
            high=high,
            label=labels[code],
            is_curved=is_curved,
            partners=[name for name in partners if name != along.name],
        )

    def _means(self, fit: Regression, along: Input) -> tuple[pd.Index, Vector, Matrix]:
        """A grid, the target's mean at each of its points, and its gradient in the coefficients."""
        grid, rows, coefficients = along.grid, fit.design(along), fit.model.coefficients
        other_terms = [term for term in fit.terms if along not in term.parts]
        rest = fit.design(terms=other_terms)
        if not along.has_labels and len(grid) > 2:  # Others may leave it little room to move alone.
            line = along.line[: len(rest), :1]
            room = np.std(line - rest @ np.linalg.lstsq(rest, line)[0]) / np.std(line)
            if room**2 < _CROWDED:
                middle = len(grid) // 2
                grid = grid[middle] + room * (grid - grid[middle])
                rows = rows[middle] + room * (rows - rows[middle])
        if not self.is_logged:
            return grid, rows @ coefficients, rows
        # Duan's smearing: the mean of a logarithm is not the logarithm of the mean.
        others = rest[:, 1:] @ coefficients[fit.places(other_terms)]
        smear = np.exp(fit.y).mean() / np.exp(fit.design() @ coefficients).mean()
        means = smear * np.exp(others - others.mean()).mean() * np.exp(rows @ coefficients)
        return grid, means, means[:, None] * rows
