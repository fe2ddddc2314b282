"""The sections of the report on a user's table. Each shows some of the findings, and saves them."""

from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, display

from srfstudy.analyze import plots, scores, sentences, spreadsheet
from srfstudy.analyze.final_model import COVERAGE
from srfstudy.analyze.findings import Findings
from srfstudy.analyze.folder import MODEL, remove_stale_tables
from srfstudy.analyze.methods import ADAPTIVE, MEAN, is_adaptive
from srfstudy.analyze.request import Request, quote
from srfstudy.analyze.saving import save_model
from srfstudy.analyze.validation import COVERAGES, MAX_SHUFFLED
from srfstudy.study import Markup, Run, number

_MAX_TABLE_ROWS = 40
_MAX_CURVES = 7
_MAX_DIRECTIONS = 4


class Analysis(Findings):
    """The study of the table that `request` names, shown through `run`.

    Attributes
    ----------
    table : UserTable
    methods : dict
        The estimators by name. Add one before the first score is shown to compare it too.
    scores, importance : DataFrame
    model : FinalModel
    """

    def __init__(self, run: Run, request: Request) -> None:
        super().__init__(request, run.settings.jobs)
        self.run = run
        remove_stale_tables(run.folder, map(Path, filter(None, [request.file, request.predict])))

    def show_summary(self) -> None:
        """How good the model is, what matters, and what not to trust."""
        quality = [sentences.quality(self.scores, self._subject())]
        quality.append(sentences.winner(self.scores, ranks_clearly=self.ranks_clearly))
        if self.setting_scores is not None:
            quality.append(sentences.at_new_settings(self.setting_scores))
        inputs = [sentences.inputs_that_matter(self.importance)]
        if self.request.sensitivity:
            inputs.append(self._sensitivity_sentence())
        self.run.record(findings=" ".join([*quality, *inputs, *self.cautions]))

        _say(self.table.summary)
        _say(" ".join(quality), "How good is the model?")
        _say(" ".join(inputs), "What matters?")
        if self.importance["matters"].any():
            display(
                HTML(_items([self._direction(name) for name in self.effects][:_MAX_DIRECTIONS]))
            )
        always = "The effects are associations, not causes, and hold within the range of the data."
        items = _items([*self.cautions, always])
        self.run.note(Markup(f"<strong>What not to trust</strong>{items}"))

    def _subject(self) -> str:
        """The rows that the scores are for."""
        if (time := self.table.time) is not None:
            horizon = self.forecast["horizon"]
            if time.dtype.kind == "M":
                return f"forecasts up to {sentences.duration(horizon)} ahead"
            return f"forecasts up to {horizon:.4g} ahead in {quote(str(time.name))}"
        if self.request.group:
            return f"the rows of a new {quote(self.request.group)}"
        is_divided = pd.Series(self.held_out.folds).groupby(self.table.sites).nunique().max() > 1
        return "new repeats of known settings" if is_divided else "rows that it has not seen"

    def _shown_classes(self) -> list[int]:
        """The rarer of two classes, or the commonest of more."""
        commonest = np.argsort(-np.bincount(self.target.values), kind="stable")
        return list(commonest[1:] if len(commonest) == 2 else commonest[:_MAX_CURVES])

    def _curves(self) -> list[Any]:
        """The columns of an effect that are drawn."""
        classes = self.target.classes
        return [classes[code] for code in self._shown_classes()] if classes else [0]

    def _direction(self, column: str) -> str:
        effect, subject = self.effects[column], quote(str(self.table.y.name))
        shown = max(self._curves(), key=lambda name: np.ptp(effect.curve[name]))
        if self.target.classes:
            subject = f"the probability of {quote(shown)}"
        elif self.target.is_counts:
            subject += f" per unit of {quote(self.request.exposure)}"
        return sentences.direction(column, effect, subject, shown)

    def show_table(self) -> None:
        """What was read, and what was left out."""
        display(HTML(_items(self.table.notes)))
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
        table, held = self.scores, self.held_out
        if self.setting_scores is not None:
            new = self.setting_scores.set_index("method").add_prefix("new_settings_")
            table = table.join(new, on="method")
        self._save(table, "scores")
        _say(sentences.winner(table, ranks_clearly=self.ranks_clearly))
        n_folds = len(set(held.folds))
        design = (
            f"The last {len(held.rows):,} rows in {n_folds} blocks, each from all before it"
            if self.request.time
            else f"{n_folds}-fold cross-validation"
        )
        self.run.table(
            _score_rows(self.scores),
            f"{design}: scores on {self._subject()}, with 95% intervals. {self._meanings()} "
            "The last column compares errors row by row, and allows for the number of methods.",
        )
        if self.setting_scores is not None:
            caption = "At new settings: all repeats of a setting are held out together."
            self.run.table(_score_rows(self.setting_scores), caption)
        rival = next((name for name in table["method"] if name not in {ADAPTIVE, MEAN}), MEAN)
        pair = {name: held.predictions[name] for name in (ADAPTIVE, rival)}
        subject = f"{ADAPTIVE} and of the best of the other models"
        if self.target.classes:
            figure = plots.roc_curves(pair, self.scored, self._shown_classes())
            self.run.figure(figure, f"ROC curves of {subject}, on held-out rows.")
            self._show_confusion()
            return
        figure = plots.predicted_against_observed(pair, self.scored, self.table.y.name)
        self.run.figure(figure, f"Held-out predictions of {subject}.")
        if self.table.time is not None:
            self._show_forecasts(self.table.time)

    def _meanings(self) -> str:
        if self.target.classes:
            text = (
                "The Brier score is the squared error of the probabilities, summed over the "
                "classes, from 0 to 2: for two classes, twice the usual one. It and log loss are "
                "better if lower. ROC AUC is 0.5 for guessing and 1 for a perfect ranking."
            )
        else:
            text = "RMSE is the root mean squared error, in the target's units; lower is better."
        if self.target.is_counts:
            return f"{text} So is the mean Poisson deviance. Linear is a Poisson regression."
        return text + (f" Rows count by {quote(w)}." if (w := self.request.weight) else "")

    def _show_confusion(self) -> None:
        counts = self.confusion.rename(columns="Predicted {}".format)
        found = np.diag(counts) / counts.sum(axis=1).clip(lower=1)
        self.run.table(
            counts.assign(Found=found.map("{:.0%}".format)).rename_axis("Observed"),
            f"The confusion table: held-out rows by their class, and by {ADAPTIVE}'s likeliest.",
        )

    def _show_forecasts(self, time: pd.Series) -> None:
        held = self.held_out
        scored = pd.DataFrame(held.bounds[:, COVERAGES.index(COVERAGE)], columns=["lower", "upper"])
        scored["forecast"], scored["block"] = held.predictions[ADAPTIVE][:, 0], held.folds
        scored["time"] = time.to_numpy()[held.rows]
        self.run.figure(
            plots.forecasts(time, self.table.y, scored),
            f"{ADAPTIVE}'s forecasts from each grey line on, with its own {COVERAGE:.0%} intervals."
            + ("" if time.is_unique else " The rows of one time are averaged."),
        )

    def show_inputs(self) -> None:
        """The inputs that matter, and their effects."""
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
        if self.at_new_settings:
            caption += " It is measured at new settings, and the intervals hold jointly."
        if len(table) > MAX_SHUFFLED:
            caption += f" Each fold tests its model's {MAX_SHUFFLED} heaviest; the rest count as 0."
        axis_label = "Importance" + (f" (top {len(top)})" if len(top) < len(table) else "")
        self.run.figure(plots.intervals(top["column"], bounds, top["matters"], axis_label), caption)
        self._show_effects()

    def _show_effects(self) -> None:
        classes, shown = self.target.classes, self._curves()
        self._save(pd.concat(e.table(name) for name, e in self.effects.items()), "effects")
        caption = (
            "Accumulated local effects: how the prediction changes along an input, among rows that "
            "are otherwise alike, around the target's mean. Bands are 95% intervals, and ticks "
            "mark the data."
        )
        if not self.importance["matters"].any():
            caption += " No input clearly matters, so this is only the likeliest one."
        if any(effect.tied for effect in self.effects.values()):
            caption += " Inputs that are near copies cannot be told apart, so they move together."
        if len(classes) > _MAX_CURVES:
            caption += f" The {_MAX_CURVES} commonest classes are shown."
        name = plots.label(self.table.y.name, 20)
        if classes:
            name = (
                f"Probability of {plots.label(shown[0], 14)}" if len(shown) == 1 else "Probability"
            )
        elif self.target.is_counts:
            name += f" per {plots.label(self.request.exposure, 12)}"
        self.run.figure(plots.effects(self.effects, self.table.X, shown, name), caption)

    def show_coverage(self) -> None:
        """How often the intervals, or the class probabilities, were right."""
        table, classes = self.coverage, self.target.classes
        _say(sentences.coverage(table, is_classification=bool(classes)))
        shown = {
            "Stated": table["stated"].map("{:.0%}".format),
            "Observed": [
                f"{r.observed:.1%} ({r.low:.1%} to {r.high:.1%})" for r in table.itertuples()
            ],
            "Rows": table["rows"],
        }
        caption = "The share of held-out rows that fell inside their prediction interval."
        if classes:
            caption = "How often the predicted class was right, in bands of its stated probability."
        elif self.target.is_counts:
            caption += " Counts are whole, so their intervals hold more than they state."
        self.run.table(pd.DataFrame(shown), caption)
        if classes:
            tables = {
                classes[code]: scores.calibration_table(self.held_out, self.scored, code)
                for code in self._shown_classes()
            }
            self.run.figure(
                plots.calibration(tables),
                "Calibration: held-out rows in bands of a class's probability, with 95% intervals. "
                "Probabilities that can be taken at their word lie on the diagonal.",
            )

    def show_sensitivity(self) -> None:
        """Sobol' and Shapley indices, if they were asked for."""
        if not self.request.sensitivity:
            return
        self.run.say("## Sensitivity indices")
        found = self.sensitivity
        for doubt in found.doubts:
            self.run.note(doubt)
        self._save(found.indices, "sensitivity")
        _say(self._sensitivity_sentence())
        self.run.figure(
            plots.sobol_indices(found.indices),
            "An input's share of the variance: alone (first order), with an equal part of its "
            "interactions (Shapley), and with all of them (total), with 95% intervals. "
            + (
                "The inputs are correlated, so read the Shapley effects."
                if found.is_correlated
                else "The inputs are taken as independent."
            ),
        )
        output = found.output.drop(["variance", "skewness", "kurtosis"]).rename({"std": "sd"})
        source = "of --inputs" if self.request.inputs else "in the table"
        caption = f"The output's mean, spread and quantiles, under the distributions {source}."
        self.run.table(pd.DataFrame([output.to_dict()]), caption)

    def _sensitivity_sentence(self) -> str:
        found = self.sensitivity
        return sentences.sensitivity(
            found.indices, found.relative_error, is_correlated=found.is_correlated
        )

    def show_predictions(self) -> None:
        """Save the model, and show its predictions for new rows if there are any."""
        self.run.say("## Predictions")
        if is_adaptive(self.model.fitted.estimator):
            self.model.cautions = self.cautions
            save_model(self.model, self.run.folder / MODEL)
            _say(
                f"{MODEL} holds {ADAPTIVE}, fitted on all {len(self.table.X):,} rows, for the "
                "command srfstudy predict. It contains training data: share it as you would the "
                "table."
            )
        else:  # Only adaptive SRF can be saved, and an earlier table's must not pass for it.
            (self.run.folder / MODEL).unlink(missing_ok=True)
        if self.new_rows is None:
            return
        table = self.model.predict_rows(self.new_rows)
        self._save(table, "predictions")
        detail = "class probabilities" if self.target.classes else f"{COVERAGE:.0%} intervals"
        _say(f"predictions.csv holds its predictions, with {detail}. Rows: {len(table):,}.")
        if remarks := self.model.remarks(self.new_rows, table):
            self.run.record(prediction_notes=remarks)
            self.run.note(" ".join(remarks))
        shown = table.head(10).rename(columns=lambda name: name.replace("_", " "))
        self.run.table(shown, "The first predictions; rows are numbered as in the file.")

    def _save(self, frame: pd.DataFrame, name: str) -> None:
        self.run.write(spreadsheet.to_csv(frame), f"{name}.csv")


def _say(text: str, lead: str = "") -> None:
    """Show a paragraph. It quotes the user's names, which Markdown would interpret."""
    lead = lead and f"<strong>{lead}</strong> "
    display(HTML(f'<p class="tex2jax_ignore">{lead}{escape(text)}</p>'))


def _items(texts: list[str]) -> str:
    return f'<ul class="tex2jax_ignore">{"".join(f"<li>{escape(t)}</li>" for t in texts)}</ul>'


def _score_rows(table: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame({"Method": table["method"]})
    for name, title in {"rmse": "RMSE", "brier": "Brier score", "accuracy": "Accuracy"}.items():
        if name in table:
            bounds = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            shown[title] = ["{} ({} to {})".format(*map(number, row)) for row in bounds]
    plain = {"r2": "R²", "deviance": "Deviance", "roc_auc": "ROC AUC", "log_loss": "Log loss"}
    shown = shown.join(table.filter(plain).rename(columns=plain))
    verdicts = np.where(table["behind_best"], "clearly behind", "not clearly behind")
    return shown.assign(**{"Against the best": ["best", *verdicts[1:]]})
