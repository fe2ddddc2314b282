"""Everything that is computed from a user's table, each part when it is first needed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy._numerics.arrays import Vector
from srfstudy.analyze import cautions, methods, scores, sentences, series
from srfstudy.analyze.effects import Effect, local_effect
from srfstudy.analyze.final_model import COVERAGE, FinalModel
from srfstudy.analyze.methods import ADAPTIVE, NAIVE, SEASONAL, Target
from srfstudy.analyze.preparation import prepare
from srfstudy.analyze.request import Request
from srfstudy.analyze.simulator import Sensitivity, study_runs
from srfstudy.analyze.validation import HeldOut, cross_validate, setting_units

MAX_EFFECTS = 6
_STRETCHES = 20


class Findings:
    """The study of the table that `request` names. Creating it checks every file, and fits nothing.

    Attributes
    ----------
    table : UserTable
    methods : dict
        The estimators by name. Add one before the first score is shown to compare it too.
    """

    def __init__(self, request: Request, jobs: int = 1) -> None:
        self.request, self._jobs = request, jobs
        self._prepared = prepare(request)
        self.table = table = self._prepared.table
        self.new_rows, self._blocks = self._prepared.new_rows, self._prepared.blocks
        weights = None if table.weights is None else table.weights.to_numpy()
        values, classes = table.y.to_numpy(), np.array([])
        if table.is_classification:
            classes, values = np.unique(values, return_inverse=True)
            self.methods = methods.classifiers(request.seed)
        elif request.exposure:
            self.methods = methods.counters(request.seed)
        else:
            self.methods = methods.regressors(request.seed, sensitivity=request.sensitivity)
        is_counts = bool(request.exposure)
        self.target = Target(values, tuple(classes), weights, is_counts, table.group_labels)

    @cached_property
    def held_out(self) -> HeldOut:
        """The cross-validated predictions or, with a time, the forecasts."""
        blocks, time, target = self._blocks, self.table.time, self.target
        if blocks is None or time is None:
            return self._validate(self.table.groups, self.methods)
        # One block's forecasts share a fit and its errors, so the blocks are the units.
        splits = [(blocks < block, blocks == block) for block in range(blocks.max() + 1)]
        held = self._validate(blocks, self.methods, splits=splits)
        keys = {NAIVE: [series.series_of(self.table.X, time, target.groups)]}
        if (seasons := series.seasons_of(time)) is not None:
            keys[SEASONAL] = [*keys[NAIVE], seasons]
        exposures = target.exposures[:, None]
        naive = {
            name: series.last_known(target.truth / exposures, time, blocks, key)
            * exposures[held.rows]
            for name, key in keys.items()
        }
        return replace(held, predictions=held.predictions | naive)

    @cached_property
    def at_new_settings(self) -> HeldOut | None:
        """The same with whole settings held out, if `held_out` divides their repeats."""
        units = setting_units(self.table.X, self.table.sites, self.table.groups)
        return None if units is None or self.request.time else self._validate(units, self.methods)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method, the best first."""
        return self._scores(self.held_out)

    @cached_property
    def setting_scores(self) -> pd.DataFrame | None:
        """The `scores` of `at_new_settings`."""
        return self._scores(self.at_new_settings) if self.at_new_settings else None

    @cached_property
    def importance(self) -> pd.DataFrame:
        """A row for each input, the most important first. Repeats of a setting earn none."""
        return self._importance(self.at_new_settings or self.held_out)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How often adaptive SRF was right, against how often it said that it would be."""
        return scores.coverage_table(self.held_out, self.scored, self.held_out.units)

    @cached_property
    def ranks_clearly(self) -> bool:
        """Whether adaptive SRF orders the rows by their class clearly better than chance."""
        return scores.ranks_clearly(self.held_out, self.scored)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Adaptive SRF's held-out classes against the observed ones."""
        return scores.confusion_table(self.held_out.predictions[ADAPTIVE], self.scored)

    @cached_property
    def scored(self) -> Target:
        """The target of the rows of `held_out`."""
        return self.target[self.held_out.rows]

    @cached_property
    def model(self) -> FinalModel:
        """Adaptive SRF, fitted on all analysed rows."""
        data = self.methods[ADAPTIVE], self.table.X, self.target
        return FinalModel(*data, reading=self.table.reading, forecast=self.forecast)

    @cached_property
    def forecast(self) -> dict[str, float]:
        """With a time: the `Predictor`'s ``forecast``, and the ``horizon`` that was scored."""
        if self._blocks is None or self.table.time is None:
            return {}
        horizon = series.horizon(self.table.time, self._blocks)
        forecast = {
            "horizon": horizon,
            "reach": float(series.as_numbers(self.table.time).max() + horizon),
        }
        if not self.target.classes:
            forecast["widening"] = scores.widening(self.held_out, self.scored, COVERAGE)
            forecast["floor"] = 0.0 if self.target.values.min() >= 0 else -np.inf
        return forecast

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """The effects of the leading inputs that matter, or else of the likeliest one."""
        table, refits = self.importance, (self.at_new_settings or self.held_out).models
        if self.table.time is not None:  # Forward fits are nested, and the jackknife's are not.
            stretches = self.table.time.rank(method="min", pct=True) * _STRETCHES
            units = stretches.to_numpy().astype(int)
            refits = self._validate(units, {ADAPTIVE: self.methods[ADAPTIVE]}).models
        effects: dict[str, Effect] = {}
        for name in table["column"][table["matters"] if table["matters"].any() else [0]]:
            if len(effects) < MAX_EFFECTS and not any(name in e.tied for e in effects.values()):
                data = self.model.fitted, self.table.X, self.target
                effects[name] = local_effect(*data, name, refits)
        return effects

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """The surrogate's indices."""
        given = self._prepared
        return study_runs(self.table, given.distributions, given.correlation, self.request.seed)

    @cached_property
    def cautions(self) -> list[str]:
        """What not to trust, the gravest first."""
        found = self._prepared.warnings + cautions.of_rows(self.table, self.target)
        if self.at_new_settings:
            found += cautions.of_repeats(self._importance(self.held_out), self.importance)
        found += cautions.of_scores(self.scores, ranks_clearly=self.ranks_clearly)
        if self.target.classes:
            found += cautions.of_classes(self.confusion)
        if (self.coverage["stated"] > self.coverage["high"] + 0.01).any():
            is_classification = self.table.is_classification
            found.append(sentences.coverage(self.coverage, is_classification=is_classification))
        if (widening := self.forecast.get("widening", 1)) > 1.05:
            found.append(
                f"The model's {COVERAGE:.0%} intervals held {COVERAGE:.0%} of later rows only when "
                f"{widening:.1f} times as wide, so those of its predictions are widened as much."
            )
        return found + (self.sensitivity.doubts if self.request.sensitivity else [])

    def _validate(
        self, units: Vector, chosen: Mapping[str, BaseEstimator], **options: Any
    ) -> HeldOut:
        data = self.table.X, self.target, units
        return cross_validate(*data, chosen, seed=self.request.seed, jobs=self._jobs, **options)

    def _scores(self, held: HeldOut) -> pd.DataFrame:
        return scores.score_table(held.predictions, self.target[held.rows], held.units, held.folds)

    def _importance(self, held: HeldOut) -> pd.DataFrame:
        data = self.target[held.rows], held.units, list(self.table.X)
        return scores.importance_table(held, *data, strict=held is self.at_new_settings)
