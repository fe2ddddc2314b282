"""What matters in a user's table: the verdicts and effects, set beside the saved model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import originals, units_of
from srfstudy.analyze import scores
from srfstudy.analyze.comparison import Comparison, rows_of
from srfstudy.analyze.inference import effects as sizes
from srfstudy.analyze.inference.design import Design, Level, design_of
from srfstudy.analyze.inference.effects import Change, Effect, Interaction
from srfstudy.analyze.inference.mixed_model import LEVEL
from srfstudy.analyze.inference.verdicts import Inference, Verdict, infer
from srfstudy.analyze.predictor import Predictor, rates_of
from srfstudy.analyze.preparation import Prepared
from srfstudy.analyze.reading.table import UserTable
from srfstudy.analyze.target import Target
from srfstudy.analyze.validation import HeldOut

MAX_EFFECTS = 6  # Those that are described in full.

_TESTED_SAMPLES = 10  # The regression is so cheap that it can take this many times the sample.
_AVERAGED_ROWS = 200  # The saved model's change along an effect is a mean over so many rows.
_AVERAGED_ERRORS = 2  # That mean may be off by so many standard errors.
_COPIED = 1.1  # If dropping copies leaves hardly more rows than settings, they were pasted.
# Folds learn a chance pattern from each other's rows, so only a clear gain in a model is tested:
# one that is over this share of the mean's error, by this many margins (a one-sided 0.1%).
_LEAST_LEARNT = 0.005
_LEARNT_MARGINS = 1.6
_MOST_RAW = 3  # The confounded inputs whose raw comparison is shown.


class RawComparison(NamedTuple):
    """An `effect` whose `change`, with no other input allowed for, tells another story."""

    effect: Effect
    change: Change


@dataclass(frozen=True, eq=False)
class Findings:
    """Which inputs matter, and by how much.

    Attributes
    ----------
    inference : Inference
    importance : DataFrame
        A row for each input, the most important first, with whether it ``matters``.
    effects : list of Effect
        Those of the inputs that matter and of their seasons, or else of the likeliest input.
    in_model : dict of Change
        For each of those effects, the same change in the saved model; NaN along a time.
    interactions : list of Interaction
        The leading effects that depend on another input, under any reading of the design.
    raw : list of RawComparison
    confounded : list of str
        The inputs that fail the test, and clearly go with the target when taken alone.
    """

    inference: Inference
    importance: pd.DataFrame
    effects: list[Effect]
    in_model: dict[Effect, Change]
    interactions: list[Interaction]
    raw: list[RawComparison]
    confounded: list[str]

    @property
    def p_values(self) -> pd.Series:
        """Each input's test."""
        verdicts = self.inference.verdicts
        return pd.Series({name: verdicts[name].p_value for name in self.importance["column"]})

    @property
    def mattering(self) -> list[str]:
        """The inputs that pass the test, the most important first."""
        return list(self.importance["column"][self.importance["matters"]])

    @property
    def modest(self) -> list[str]:
        """Those that would not pass if the test allowed for the number of inputs."""
        if self.inference.cautious.is_wide:
            return []  # It has done so.
        p_values = self.p_values
        return [name for name in self.mattering if p_values[name] * len(p_values) > LEVEL]

    @property
    def clear_effects(self) -> list[Effect]:
        """The `effects`, if any input matters."""
        return self.effects if self.mattering else []

    @property
    def unmodelled(self) -> list[str]:
        """The inputs of whose clear effect the saved model shows less than half."""
        clear = [effect for effect in self.clear_effects if effect.change.is_clear]
        return [effect.name for effect in clear if _is_short(self.in_model[effect], effect.change)]

    @property
    def levels(self) -> tuple[Level, ...]:
        """The ways in which the rows were taken to belong together."""
        return self.inference.cautious.design.levels

    @property
    def open_verdicts(self) -> dict[Level, list[str]]:
        """For an assumed level, the inputs that fail the test only because of it."""
        verdicts = [self.inference.verdicts[name] for name in self.importance["column"]]
        names = {
            level: [each.column for each in verdicts if level in each.would_pass]
            for level in self.inference.without
        }
        return {level: inputs for level, inputs in names.items() if inputs}


def find(prepared: Prepared, comparison: Comparison, model: Predictor) -> Findings:
    """Test each input of a table, and size the effects of those that pass."""
    table = prepared.table
    held = comparison.held_out
    importance = scores.importance_table(held, list(table.X))
    rows, target = _tested_rows(prepared)
    design = _design(table, rows, target, list(importance["column"]))
    inference = infer(design, _learnt(held, importance, rows))

    # A model that has seen a batch knows its scatter, which is no input's importance.
    has_batches = any(level.kind == "settings" for level in inference.cautious.design.levels)
    if has_batches and comparison.at_new_settings:
        importance = scores.importance_table(comparison.at_new_settings, list(table.X))
    verdicts = [inference.verdicts[name] for name in importance["column"]]
    passing = [verdict for verdict in verdicts if verdict.matters]
    importance["matters"] = [verdict.matters for verdict in verdicts]

    shown = passing or [min(verdicts, key=lambda verdict: verdict.p_value)]
    effects = [effect for verdict in shown for effect in _effects(verdict)]
    leading = [effect for effect in effects[:MAX_EFFECTS] if passing and not effect.is_season]
    related = sizes.related_alone(design)
    confounded = [name for name in related if name in table.X]
    confounded = [name for name in confounded if not inference.verdicts[name].matters]
    return Findings(
        inference=inference,
        importance=importance,
        effects=effects,
        in_model={effect: _change_in_model(model, table, effect) for effect in effects},
        interactions=_interactions(inference, verdicts, leading),
        raw=_raw_comparisons(inference, leading, confounded),
        confounded=confounded,
    )


def _tested_rows(prepared: Prepared) -> tuple[Vector, Target]:
    """The regression's rows and their target. A pasted copy of a row is no evidence."""
    table = prepared.table
    n_predictors = max(1, len(prepared.target.classes) - 1)
    size = max(1, _TESTED_SAMPLES // n_predictors) * prepared.request.max_rows
    rows, target = prepared.target.sample(size, prepared.request.seed)
    keys = [table.sites[rows], *([] if target.groups is None else [target.groups])]
    settings = units_of(np.column_stack(keys).astype(float))
    kept = originals(settings[:, None].astype(float), target.values)
    # Where repeats often differ, or count cases, those that agree do so by chance.
    are_copies = len(kept) < _COPIED * (settings.max() + 1) and table.X.index.is_unique
    return (rows[kept], target[kept]) if are_copies else (rows, target)


def _design(table: UserTable, rows: Vector, target: Target, order: list[str]) -> Design:
    """The design of some rows. A group that was only guessed is judged as any other column is."""

    def taken(column: pd.Series | None) -> pd.Series | None:
        return None if column is None else column.iloc[rows].reset_index(drop=True)

    X = table.X[order].iloc[rows].reset_index(drop=True)
    group = taken(table.group_values)
    if table.guessed_group is not None:
        X.insert(0, table.group, taken(table.guessed_group))
        group = None
    return design_of(X, target, group, taken(table.time), table.kept)


def _learnt(held: HeldOut, importance: pd.DataFrame, rows: Vector) -> dict[str, Matrix]:
    """What adaptive SRF made of each input that clearly helped it, in these `rows`."""
    margins = importance["importance"] - importance["low"]
    is_clear = importance["importance"] - _LEARNT_MARGINS * margins > _LEAST_LEARNT
    return {
        name: pd.DataFrame(held.learnt[name], held.rows).reindex(rows, fill_value=0.0).to_numpy()
        for name in importance["column"][is_clear]
    }


def _effects(verdict: Verdict) -> list[Effect]:
    """The effect of a column, and those of its seasons. A date may act through those alone."""
    regression = verdict.regression
    own = sizes.effect_of(regression, regression.design.variables[verdict.column])
    seasons = sizes.seasons_of(regression, verdict.column)
    effects = [sizes.effect_of(regression, season) for season in seasons]
    return [own, *effects] if own.change.is_clear or not seasons else effects


def _interactions(
    inference: Inference, verdicts: list[Verdict], leading: list[Effect]
) -> list[Interaction]:
    """For each leading effect and each open verdict, the input that it most clearly depends on."""
    known = {effect.variable.column: effect for effect in leading}
    is_open = [verdict for verdict in verdicts if verdict.would_pass][:MAX_EFFECTS]
    readings = {level.column: each for level, each in inference.without.items() if level.column}
    found = []
    for verdict in [inference.verdicts[name] for name in known] + is_open:
        if verdict.column in readings:  # The effect of a school is not a figure to break down.
            continue
        variable = verdict.regression.design.variables[verdict.column]
        for regression in [verdict.regression, *readings.values()]:
            if partners := sizes.partners_of(regression, variable):
                effect = known.get(verdict.column) or sizes.effect_of(regression, variable)
                found.append(sizes.interaction_of(regression, effect, partners[0]))
                break
    return found


def _raw_comparisons(
    inference: Inference, leading: list[Effect], confounded: list[str]
) -> list[RawComparison]:
    """The raw comparisons that are clear, but go the other way or do not hold up."""
    cautious = inference.cautious
    found = []
    for effect in leading:
        change = sizes.change_in(sizes.taken_alone(cautious, effect.variable), effect)
        if change.is_clear and effect.change.is_clear and change.size * effect.change.size < 0:
            found.append(RawComparison(effect, change))
    for name in confounded[:_MOST_RAW]:
        variable = cautious.design.variables[name]
        effect = sizes.effect_of(sizes.taken_alone(cautious, variable), variable)
        found.append(RawComparison(effect, effect.change))
    return found


def _change_in_model(model: Predictor, table: UserTable, effect: Effect) -> Change:
    """The saved model's mean change between the two ends of an effect.

    Its interval is for taking the mean over a sample of the table's rows.
    """
    name = effect.variable.column
    is_time = table.time is not None and name == table.time.name
    if effect.is_season or (is_time and model.blend):  # A blend forecasts only the future.
        return Change(np.nan, np.nan, np.nan)
    positions = np.random.default_rng(0).permutation(len(table.X))[:_AVERAGED_ROWS]
    rows = rows_of(table, positions)
    rates = []
    for end in effect.ends:
        X = rows.X.reset_index(drop=True)
        X[name] = pd.Series([end] * len(X)).astype(X[name].dtype)
        rates.append(rates_of(model, replace(rows, X=X))[:, effect.output])
    changes = rates[1] - rates[0]
    size = float(changes.mean())
    share_left_out = 1 - len(changes) / len(table.X)
    margin = _AVERAGED_ERRORS * float(changes.std() * np.sqrt(share_left_out / len(changes)))
    return Change(size, size - margin, size + margin)


def _is_short(in_model: Change, change: Change) -> bool:
    """Whether the model's whole interval falls short of half of a `change`."""
    half = change.size / 2
    return in_model.high < half if half > 0 else in_model.low > half
