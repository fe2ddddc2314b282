"""Everything that is computed from a user's table, each part when it is first needed."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.rows import label_codes, originals, units_of
from srfstudy.analyze import scores, series, validation
from srfstudy.analyze.effects import Effect, Effects
from srfstudy.analyze.methods import ADAPTIVE, NAIVE, SEASONAL, methods_for
from srfstudy.analyze.mixed_model import LEVEL, Errors
from srfstudy.analyze.predictor import COVERAGE, Predictor, expected, fit, range_of
from srfstudy.analyze.preparation import Prepared
from srfstudy.analyze.request import Request
from srfstudy.analyze.simulator import Sensitivity
from srfstudy.analyze.target import Target
from srfstudy.analyze.validation import COVERAGES, HeldOut, Split

_TESTED_SAMPLES = 10  # The regression is so cheap that it can take this many times the sample.
_AVERAGED_ROWS = 200
# Folds learn a chance pattern from each other's rows, so only a clear gain is tested.
_LEAST_LEARNT = 0.005
_MOST_REPEATS = 20  # More rows than this with the same inputs are a category's, not a batch's.


class Findings(Prepared):
    """The study of the table that `request` names. Creating it checks the files alone."""

    def __init__(self, request: Request, jobs: int = 1) -> None:
        super().__init__(request)
        self._jobs, table = jobs, self.table
        self.methods = methods_for(request, has_classes=table.is_classification)
        weights = None if table.weights is None else table.weights.to_numpy()
        values, classes = table.y.to_numpy(), np.array([])
        if table.is_classification:
            classes, values = np.unique(values, return_inverse=True)
        is_counts = bool(request.exposure)
        self.target = Target(values, tuple(classes), weights, is_counts, table.group_labels)
        self._rows, self._sample = self.target.sample(request.max_rows, request.seed)

    @cached_property
    def held_out(self) -> HeldOut:
        """The cross-validated predictions or, for a series, the forecasts."""
        if (time := self.table.time) is None:
            return self._validate(self.table.groups)
        # One block's forecasts share a fit and its errors, so the blocks are the units.
        blocks, target = series.forward_blocks(time), self.target
        sampled = blocks[self._rows]
        held = self._validate(blocks, [(sampled < k, sampled == k) for k in np.unique(sampled)[1:]])
        keys = {NAIVE: [series.series_of(self.table.X, time, target.groups)]}
        if (cycle := series.cycle_of(time)) is not None:
            keys[SEASONAL] = [*keys[NAIVE], cycle]
        exposures = target.exposures[:, None]
        for name, key in keys.items():
            naive = exposures * series.last_known(target.truth / exposures, time, blocks, key)
            held.predictions[name] = naive[held.rows]
        return self._widened(held, series.as_numbers(time), blocks)

    @cached_property
    def at_new_settings(self) -> HeldOut | None:
        """The same with whole settings held out, if ``held_out`` divides their repeats."""
        units = validation.setting_units(self.table.X, self.table.sites, self.table.groups)
        return None if units is None or self.table.time is not None else self._validate(units)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of ``scores.csv``, the best method first."""
        table = scores.score_table(self.held_out)
        if self.at_new_settings is None:
            return table
        new = scores.score_table(self.at_new_settings).set_index("method")
        return table.join(new.add_prefix("new_settings_"), on="method")

    @cached_property
    def regression(self) -> Effects:
        """The regression that tests the inputs."""
        sites = self.table.sites
        is_batched = len(sites) <= _MOST_REPEATS * (sites.max() + 1)
        return self._regression(sites if is_batched else np.arange(len(sites)))

    @cached_property
    def has_setting_variance(self) -> bool:
        """Whether settings scatter more than their repeats, and so are the unit of the test."""
        return any(
            each.may_pool and each.errors.has_intercepts for each in self.regression.fits.values()
        )

    @cached_property
    def p_values(self) -> pd.Series:
        """Each input's test."""
        held, found = self._at_unit, {}
        # A model that has seen a setting knows its scatter, which is no effect of an input.
        is_blind = not self.has_setting_variance or not self.divides_settings(held)
        gains = scores.importance_table(held, list(self.table.X)).set_index("column")
        gains = gains["low"] - 0.6 * (gains["importance"] - gains["low"])  # Its 0.1% bound.
        for name in self.table.X:
            learnt = None
            if is_blind and gains[name] > _LEAST_LEARNT:
                own = pd.DataFrame(held.learnt[name], held.rows)
                learnt = own.reindex(self._tested[0], fill_value=0.0).to_numpy()
            found[name] = self.regression.p_value(name, learnt)
        return pd.Series(found)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """A row for each input, the most important first, with whether it ``matters``."""
        table = scores.importance_table(self._at_unit, list(self.table.X))
        return table.assign(matters=table["column"].map(self.p_values) < LEVEL)

    @cached_property
    def mattering(self) -> list[str]:
        """The inputs that pass the test, the most important first."""
        return list(self.importance["column"][self.importance["matters"]])

    @cached_property
    def modest(self) -> list[str]:
        """Those that would not pass if the test allowed for the number of inputs."""
        if any(each.is_wide for each in self.regression.fits.values()):
            return []  # It has done so.
        return [name for name in self.mattering if self.p_values[name] * len(self.p_values) > LEVEL]

    @cached_property
    def confounded(self) -> list[str]:
        """The inputs that fail the test, and clearly go with the target when taken alone."""
        related = {name for each in self.regression.fits.values() for name in each.related}
        return [name for name, p in self.p_values.items() if name in related and p >= LEVEL]

    @cached_property
    def row_by_row(self) -> list[str]:
        """The inputs that fail the test, and would pass if a setting's repeats were independent."""
        if not self.has_setting_variance:
            return []
        test = self._regression(np.arange(len(self.target))).p_value
        return [name for name in self.table.X if test(name) < LEVEL <= self.p_values[name]]

    @cached_property
    def effects(self) -> list[Effect]:
        """Those of the inputs that matter and of their seasons, or else of the likeliest input."""
        regression, effects = self.regression, list[Effect]()
        for name in self.mattering or [self.p_values.idxmin()]:
            own, seasons = regression.effect(regression.inputs[name]), regression.seasons(name)
            if not seasons:
                effects.append(replace(own, modelled=self._modelled(own)))
            elif own.low * own.high > 0:  # A date may act through its seasons alone.
                effects.append(own)
            effects += map(regression.effect, seasons)
        return effects

    @property
    def clear_effects(self) -> list[Effect]:
        """The ``effects``, if any input matters."""
        return self.effects if self.mattering else []

    @property
    def unmodelled(self) -> list[str]:
        """The inputs of whose clear effect the saved model shows less than half."""
        clear = [effect for effect in self.clear_effects if effect.low * effect.high > 0]
        return [effect.input.name for effect in clear if effect.modelled / effect.size < 0.5]

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How often adaptive SRF was right, against how often it said that it would be."""
        return scores.coverage_table(self.held_out)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Counts of held-out rows, by their class down and by adaptive SRF's likeliest across."""
        held, classes = self.held_out, self.target.classes
        chosen = held.predictions[ADAPTIVE].argmax(axis=1)
        counts = confusion_matrix(held.target.values, chosen, labels=range(len(classes)))
        return pd.DataFrame(counts, classes, classes)

    @cached_property
    def model(self) -> Predictor:
        """Adaptive SRF, fitted on every row."""
        X, members = self.table.X, self.held_out.members
        is_shared = members is not None and len(members) == len(X)
        model = fit(self.methods[ADAPTIVE], X, self.target, once=is_shared)
        if is_shared:
            model.estimator.calibrate(members)
        ranges = {name: range_of(X[name]) for name in X}
        if (time := self.table.time) is not None and time.name in ranges:
            ranges[str(time.name)][1] = np.inf  # Every forecast lies beyond the last time.
        forecast = self.held_out.forecast
        return replace(model, ranges=ranges, reading=self.table.reading, forecast=forecast)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """The surrogate's indices."""
        return Sensitivity(self.table, self.distributions, self.correlation, self.request.seed)

    def divides_settings(self, held: HeldOut) -> bool:
        """Whether rows with the same inputs lie in different folds."""
        return pd.Series(held.folds).groupby(self.table.sites[held.rows]).nunique().max() > 1

    def _widened(self, held: HeldOut, times: Vector, blocks: Vector) -> HeldOut:
        """A series' forecasts, with intervals that grow with the lead and hold as they state."""
        last_seen = pd.Series(times).groupby(blocks).max().shift().loc[blocks]
        leads = (times - last_seen.to_numpy())[held.rows]
        horizon = float(pd.Series(leads).groupby(held.folds).max().median())
        forecast = series.Forecast(horizon, float(times.max() + horizon))
        if self.target.classes:
            return replace(held, forecast=forecast)
        low, high = self.request.bounds or (0.0 if self.target.values.min() >= 0 else None, None)
        limits = {k: v for k, v in {"floor": low, "ceiling": high}.items() if v is not None}
        centre, bounds = held.predictions[ADAPTIVE], held.bounds[:, COVERAGES.index(COVERAGE)]
        forecast = forecast.calibrated(held.target.values, centre[:, 0], bounds, leads, COVERAGE)
        forecast = replace(forecast, **limits)
        wide = [forecast.widen(each, centre, leads) for each in held.bounds.swapaxes(0, 1)]
        return replace(held, bounds=np.stack(wide, axis=1), forecast=forecast)

    @property
    def _at_unit(self) -> HeldOut:
        return (self.has_setting_variance and self.at_new_settings) or self.held_out

    @cached_property
    def _tested(self) -> tuple[Vector, Target]:
        """The regression's rows and their target. A pasted copy of a row is no evidence."""
        times = max(1, _TESTED_SAMPLES // max(1, len(self.target.classes) - 1))
        rows, target = self.target.sample(times * self.request.max_rows, self.request.seed)
        keys = [self.table.sites[rows], *([] if target.groups is None else [target.groups])]
        units = units_of(np.column_stack(keys).astype(float))
        kept = originals(units[:, None].astype(float), target.values)
        # Where repeats often differ, or count cases, those that agree do so by chance.
        are_copies = len(kept) < 1.1 * (units.max() + 1) and self.table.X.index.is_unique
        return (rows[kept], target[kept]) if are_copies else (rows, target)

    def _regression(self, sites: Vector) -> Effects:
        """With the errors of the group if there is one, else of the series, else of the `sites`."""
        (rows, target), time = self._tested, self.table.time
        order = scores.importance_table(self.held_out, list(self.table.X))["column"]
        X, previous = self.table.X.iloc[rows][order].reset_index(drop=True), None
        units = sites[rows] if target.groups is None else target.groups
        if time is not None and target.groups is None:
            time = time.iloc[rows].reset_index(drop=True)
            units, keys = label_codes(time), series.series_of(X, time, None)
            if not pd.DataFrame({"units": units, "keys": keys}).duplicated().any():
                previous = series.predecessors(time, keys)
        weights = target.exposures * target.score_weights
        errors = Errors(weights / weights.mean(), label_codes(units), previous)
        return Effects(X, target, errors, may_pool=target.groups is None and time is None)

    def _modelled(self, effect: Effect) -> float:
        """The saved model's mean change between the two ends of an effect."""
        X = self.table.X.sample(min(_AVERAGED_ROWS, len(self.target)), random_state=0)
        X, name, means = X.reset_index(drop=True), effect.input.name, []
        for end in effect.ends:
            X[name] = pd.Series([end] * len(X)).astype(X[name].dtype)
            means.append(expected(self.model, X).mean(axis=0))
        return float((means[1] - means[0])[(self.target.classes or ("",)).index(effect.label)])

    def _validate(self, units: Vector, splits: list[Split] | None = None) -> HeldOut:
        X, sample, seed = self.table.X.iloc[self._rows], self._sample, self.request.seed
        units = units[self._rows]
        splits = splits or validation.random_splits(sample, units, seed)
        held = validation.cross_validate(X, sample, units, splits, self.methods, seed, self._jobs)
        return replace(held, rows=self._rows[held.rows])
