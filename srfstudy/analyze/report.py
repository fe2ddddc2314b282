"""The sections of the report on a user's table. Each computes what it needs, shows and saves it."""

import warnings
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from IPython.display import HTML, display

from srfstudy.analyze import methods, plots, scores, sentences, spreadsheet
from srfstudy.analyze.final_model import COVERAGE, FinalModel
from srfstudy.analyze.methods import ADAPTIVE, MEAN, SURROGATE, Target
from srfstudy.analyze.reading.table import load_new_rows, load_table
from srfstudy.analyze.request import Request
from srfstudy.analyze.validation import MAX_SHUFFLED, HeldOut, cross_validate
from srfstudy.study.run import Run, number

_MAX_TABLE_ROWS = 40
_MAX_RESPONSES = 6
_MAX_CURVES = 7


class Analysis:
    """The study of the table that `request` names, shown through `run`.

    Attributes
    ----------
    table : UserTable
    methods : dict
        The estimators by name. Add one before the first score is shown to compare it too.
    """

    def __init__(self, run: Run, request: Request) -> None:
        self.run, self.request = run, request
        self.table = load_table(request)
        self._new_rows = load_new_rows(request, self.table) if request.predict else None
        if self.table.is_classification:
            classes, codes = np.unique(self.table.y.to_numpy(), return_inverse=True)
            self.target = Target(codes, tuple(classes))
            self.methods = methods.classifiers(request.seed)
        else:
            self.target = Target(self.table.y.to_numpy())
            self.methods = methods.regressors(request.seed, sensitivity=request.sensitivity)

    @cached_property
    def held_out(self) -> HeldOut:
        """The cross-validated predictions."""
        data = (self.table.X, self.target, self.table.groups)
        jobs = self.run.settings.jobs
        return cross_validate(*data, self.methods, seed=self.request.seed, jobs=jobs)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method, the best first."""
        return scores.score_table(self.held_out.predictions, self.target, self.table.groups)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """A row for each input, the most important first."""
        inputs = list(self.table.X)
        return scores.importance_table(self.held_out, self.target, self.table.groups, inputs)

    @cached_property
    def model(self) -> FinalModel:
        """Adaptive SRF, fitted on all analysed rows."""
        return FinalModel(self.methods[ADAPTIVE], self.table.X, self.target)

    def show_summary(self) -> None:
        """The findings in a few sentences."""
        findings = (
            f"{sentences.winner(self.scores)} {sentences.inputs_that_matter(self.importance)}"
        )
        self.run.record(findings=findings)
        self.run.note(f"{self.table.summary} {findings}")

    def show_table(self) -> None:
        """What was read, and what was left out."""
        items = "".join(f"<li>{escape(note)}</li>" for note in self.table.notes)
        display(HTML(f'<ul class="tex2jax_ignore">{items}</ul>'))
        columns, caption = self.table.columns, "The file's columns."
        if len(columns) > _MAX_TABLE_ROWS:
            caption = (
                f"{_MAX_TABLE_ROWS} of the file's {len(columns):,} columns, those that are not "
                "inputs first. importance.csv lists them all."
            )
            columns = columns.sort_values("use", key=lambda use: use == "input", kind="stable")
        shown = columns.head(_MAX_TABLE_ROWS).reset_index(drop=True)
        self.run.table(shown.rename(columns=str.capitalize), caption)

    def show_scores(self) -> None:
        """Each method's error, and the predictions of adaptive SRF and its best rival."""
        table, n_folds = self.scores, len(set(self.held_out.folds))
        self._save(table, "scores")
        _say(sentences.winner(table))
        shown = pd.DataFrame({"Method": table["method"]})
        if self.target.classes:
            shown["Brier score"] = _with_interval(table.filter(like="brier"))
            shown["Accuracy"] = _with_interval(table.filter(like="accuracy"))
            meaning = "The Brier score is the squared error of the class probabilities"
        else:
            shown["RMSE"], shown["R²"] = _with_interval(table.filter(like="rmse")), table["r2"]
            meaning = "RMSE is the root mean squared error, in the target's units"
        verdicts = np.where(table["behind_best"], "clearly behind", "not clearly behind")
        shown["Against the best"] = ["best", *verdicts[1:]]
        self.run.table(
            shown,
            f"{n_folds}-fold cross-validation, with 95% intervals. {meaning}; lower is better. "
            "The last column compares errors row by row, which is sharper than the intervals.",
        )
        rival = next(name for name in table["method"] if name not in {ADAPTIVE, MEAN})
        pair = {name: self.held_out.predictions[name] for name in (ADAPTIVE, rival)}
        self.run.figure(
            plots.predicted_against_observed(pair, self.target, self.table.y.name),
            f"Held-out predictions of {ADAPTIVE} and of the best of the other models.",
        )

    def show_inputs(self) -> None:
        """The inputs that matter, and the response along them."""
        table, columns = self.importance, self.table.columns[["column", "use"]]
        unused = columns[~columns["use"].isin(["input", "target"])]
        unused = unused.assign(importance=0.0, low=0.0, high=0.0, matters=False)
        self._save(pd.concat([table.assign(use="input"), unused]), "importance")
        _say(sentences.inputs_that_matter(table))
        top = table.head(plots.MAX_BARS)
        bounds = top[["importance", "low", "high"]].to_numpy()
        caption = (
            "The rise in held-out squared error when an input is shuffled, with 95% intervals; "
            "1 is the whole error of predicting the mean. Blue inputs clearly matter."
        )
        if len(table) > MAX_SHUFFLED:
            caption += f" Each fold tests its model's {MAX_SHUFFLED} heaviest; the rest count as 0."
        axis_label = "Importance" + (f" (top {len(top)})" if len(top) < len(table) else "")
        self.run.figure(plots.intervals(top["column"], bounds, top["matters"], axis_label), caption)
        self._show_responses()

    def _show_responses(self) -> None:
        table = self.importance
        names = list(table.loc[table["matters"], "column"].head(_MAX_RESPONSES))
        caption = "The average prediction as one input moves and the others keep their values."
        if not names:
            names = [table["column"].iloc[0]]
            caption += " No input clearly matters, so this is only the likeliest one."
        curves = {name: self.model.response(name) for name in names}
        if len(self.target.classes) > _MAX_CURVES:
            commonest = self.table.y.value_counts().index[:_MAX_CURVES]
            curves = {name: curve[commonest] for name, curve in curves.items()}
            caption += f" The {_MAX_CURVES} commonest classes are shown."
        self.run.figure(plots.responses(curves, self.table.y.name), caption)

    def show_coverage(self) -> None:
        """How often the intervals, or the class probabilities, were right."""
        table = scores.coverage_table(self.held_out, self.target, self.table.groups)
        _say(sentences.coverage(table, is_classification=self.table.is_classification))
        shown = {
            "Stated": table["stated"].map("{:.0%}".format),
            "Observed": [
                f"{r.observed:.1%} ({r.low:.1%} to {r.high:.1%})" for r in table.itertuples()
            ],
            "Rows": table["rows"],
        }
        self.run.table(
            pd.DataFrame(shown),
            "How often the predicted class was right, in bands of its stated probability."
            if self.target.classes
            else "The share of held-out rows that fell inside their prediction interval.",
        )

    def show_sensitivity(self) -> None:
        """Sobol' and Shapley indices, if they were asked for."""
        if not self.request.sensitivity:
            return
        self.run.say("## Sensitivity indices")
        # The warning about dependent inputs belongs in the report, not on the terminal.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            surrogate = self.target.fit(self.methods[SURROGATE], self.table.X)
            indices = surrogate.sensitivity()
        for message in {str(w.message) for w in caught if issubclass(w.category, UserWarning)}:
            self.run.note(message)
        indices = indices.sort_values("total", ascending=False).reset_index(names="column")
        self._save(indices, "sensitivity")
        _say(sentences.sensitivity(indices, self.scores.set_index("method").loc[SURROGATE, "r2"]))
        self.run.figure(
            plots.sobol_indices(indices),
            "An input's share of the variance: alone (first order), with an equal part of its "
            "interactions (Shapley), and with all of them (total). The inputs are taken as "
            "independent, and uniform over their ranges in the table.",
        )

    def show_predictions(self) -> None:
        """The predictions for new rows, if there are any."""
        if self._new_rows is None:
            return
        self.run.say("## Predictions")
        table = self.model.predict(self._new_rows)
        self._save(table, "predictions")
        detail = "class probabilities" if self.target.classes else f"{COVERAGE:.0%} intervals"
        _say(
            f"predictions.csv holds {ADAPTIVE}'s predictions, with {detail}. Rows: {len(table):,}. "
            "Outside the training range, where nothing above vouches for them: "
            f"{table['outside_training_range'].sum():,}."
        )
        shown = table.head(10).rename(columns=lambda name: name.replace("_", " "))
        self.run.table(shown, "The first predictions; rows are numbered as in the file.")

    def _save(self, frame: pd.DataFrame, name: str) -> None:
        self.run.write(spreadsheet.to_csv(frame), f"{name}.csv")


def _say(text: str) -> None:
    """Show a paragraph. It quotes the user's names, which Markdown would interpret."""
    display(HTML(f'<p class="tex2jax_ignore">{escape(text)}</p>'))


def _with_interval(bounds: pd.DataFrame) -> list[str]:
    return ["{} ({} to {})".format(*map(number, row)) for row in bounds.to_numpy()]
