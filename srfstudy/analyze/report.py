"""The sections of the report on a user's table. Each shows some of the findings, and saves them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from IPython import display

from srfstudy.analyze import folder, plots, scores, sentences
from srfstudy.analyze.effects import Effect
from srfstudy.analyze.findings import Findings
from srfstudy.analyze.methods import ADAPTIVE, MEAN
from srfstudy.analyze.predictor import COVERAGE, is_adaptive, predict_rows
from srfstudy.analyze.request import Request, as_flag, as_parameter, quote, spelling
from srfstudy.analyze.saving import model_bytes
from srfstudy.analyze.validation import COVERAGES, MAX_SHUFFLED
from srfstudy.paths import write_files
from srfstudy.study import Run, number

_MAX_TABLE_ROWS, _MAX_CURVES, _MAX_EFFECTS = 40, 7, 6
# The user's names are in every sentence, and Markdown or MathJax would interpret them.
_PASSAGE = jinja2.Template(
    """<div class="tex2jax_ignore{{ ' note' if boxed }}">
    {%- if lead or text %}<p>{% if lead %}<strong>{{ lead }}</strong> {% endif %}{{ text }}</p>
    {%- endif %}
    {%- if items %}<ul>{% for item in items %}<li>{{ item }}</li>{% endfor %}</ul>{% endif %}
    </div>""",
    autoescape=True,
)


class Analysis(Findings):
    """The study of a user's table, shown section by section in a notebook.

    Creating it checks every file, and fits nothing. Its files go to the run's results folder or,
    if they would replace another analysis's or a changed one, to a new folder within it.

    Parameters
    ----------
    run : Run
    request : Request
    flags : bool, default=False
        Name options in messages as the command line does.

    Attributes
    ----------
    table : UserTable
        The table as it was read.
    methods : dict
        The estimators by name. Add one before the first score is shown to compare it too.
    scores, importance : DataFrame
    model : Predictor
    """

    def __init__(self, run: Run, request: Request, flags: bool = False) -> None:
        self.run, self._spell = run, as_flag if flags else as_parameter
        with spelling(self._spell):
            super().__init__(request, run.settings.jobs)
        stem = run.folder / Path(self.table.name).stem
        run.folder = next(
            filter(self._is_free, folder.folders_for(run.folder, stem, request.target))
        )
        for name in folder.RESULTS:
            (run.folder / name).unlink(missing_ok=True)
        heading = f"{self.table.name}: predicting {self.table.y.name}"
        run.record(heading=heading, analysis=folder.identity(request, run.folder))

    @cached_property
    def cautions(self) -> list[str]:
        """What not to trust, the gravest first."""
        with spelling(self._spell):
            return self._prepared.warnings + sentences.cautions(self)

    def show_summary(self) -> None:
        """How good the model is, what matters, and what not to trust."""
        copies, cautions = self._prepared.warnings, self.cautions[len(self._prepared.warnings) :]
        quality, inputs = " ".join(sentences.quality(self)), sentences.what_matters(self)
        if self.request.sensitivity:
            inputs += " " + sentences.sensitivity(self)
        sizes = [sentences.size(effect, self) for effect in self._leading_effects()]
        self.run.record(findings=" ".join([*copies, quality, inputs, *sizes, *cautions]))
        if copies:
            _say(" ".join(copies), lead="Check this first.", boxed=True)
        _say(quality, lead="How good is the model?")
        _say(inputs, sizes, lead="What matters?")
        _say(self.table.summary, self.table.decisions, lead="What was analysed?")
        always = "The effects are associations, not causes, and hold within the range of the data."
        _say("", [*cautions, always], lead="What not to trust", boxed=True)

    def show_table(self) -> None:
        """What was read, and what was left out."""
        _say("", [note for note in self.table.notes if note not in self.table.decisions])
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
        self._save(table, "scores")
        known = [name for name in table["method"] if name in sentences.PLAIN]
        _say(sentences.winner(table), [f"{name} is {sentences.PLAIN[name]}." for name in known])
        design = f"{len(held.models)}-fold cross-validation of {len(held.rows):,} rows"
        if self.forecast:
            design = f"{len(held.rows):,} rows in {len(held.models)} blocks, each from its past"
        if len(self._rows) < len(self.target):
            design += f", a sample of the table's {len(self.target):,}"
        self.run.table(
            _score_rows(table),
            f"{design}: scores on {sentences.subject(self)}, with 95% intervals. "
            + self._meanings(),
        )
        if self.at_new_settings:
            caption = "At new settings: all repeats of a setting are held out together."
            self.run.table(_score_rows(scores.score_table(self.at_new_settings)), caption)
        rival = next((name for name in table["method"] if name not in {ADAPTIVE, MEAN}), MEAN)
        pair = {name: held.predictions[name] for name in (ADAPTIVE, rival)}
        subject = f"{ADAPTIVE} and of the best of the other methods"
        if self.target.classes:
            figure = plots.roc_curves(pair, held.target, self._shown_classes())
            self.run.figure(figure, f"ROC curves of {subject}, on held-out rows.")
            counts = scores.confusion_table(held).rename(columns="Predicted {}".format)
            found = np.diag(counts) / counts.sum(axis=1).clip(lower=1)
            self.run.table(
                counts.assign(Found=found.map("{:.0%}".format)).rename_axis("Observed"),
                "The confusion table: held-out rows by their class, and by the model's likeliest.",
            )
        elif (time := self.table.time) is not None:
            bounds = self.with_intervals.bounds[:, COVERAGES.index(COVERAGE)]
            rows = pd.DataFrame(bounds, columns=["lower", "upper"]).assign(block=held.folds)
            rows = rows.assign(prediction=pair[ADAPTIVE][:, 0], time=time.to_numpy()[held.rows])
            self._show_forecasts(time, rows, "Past forecasts, each from its grey line on")
        else:
            figure = plots.predicted_against_observed(pair, held.target, self.table.y.name)
            self.run.figure(figure, f"Held-out predictions of {subject}.")

    def show_inputs(self) -> None:
        """The inputs that matter, and their effects."""
        table, columns = self.importance, self.table.columns[["column", "use"]]
        unused = columns[~columns["use"].isin(["input", "target"])]
        unused = unused.assign(importance=0.0, low=0.0, high=0.0, matters=False)
        self._save(pd.concat([table.assign(use="input"), unused]), "importance")
        _say(sentences.what_matters(self))
        self._show_effects()
        top = table.head(plots.MAX_BARS)
        caption = (
            "How much the model leans on each input: the rise in its held-out squared error when "
            "the input is shuffled, with 95% intervals, where 1 is the whole error of guessing the "
            "average. Blue inputs pass the test. A real effect may add little to a prediction."
        )
        if len(table) > MAX_SHUFFLED:
            caption += f" Each fold shuffles its {MAX_SHUFFLED} heaviest; the rest count as 0."
        axis_label = "Importance" + (f" (top {len(top)})" if len(top) < len(table) else "")
        self.run.figure(plots.importances(top, axis_label), caption)

    def show_coverage(self) -> None:
        """How often the intervals, or the class probabilities, were right."""
        table, classes = scores.coverage_table(self.with_intervals), self.target.classes
        _say(sentences.coverage(table, self))
        observed = [f"{r.observed:.1%} ({r.low:.1%} to {r.high:.1%})" for r in table.itertuples()]
        shown = {"Stated": table["stated"].map("{:.0%}".format), "Observed": observed}
        caption = "The share of held-out rows that fell inside their prediction interval."
        if classes:
            caption = "How often the predicted class was right, in bands of its stated probability."
        elif self.target.is_counts:
            caption += " Counts are whole, so their intervals hold more than they state."
        self.run.table(pd.DataFrame(shown).assign(Rows=table["rows"]), caption)
        if classes:
            codes = self._shown_classes()
            tables = {classes[k]: scores.calibration_table(self.held_out, k) for k in codes}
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
        self._save(found.indices, "sensitivity")
        _say(sentences.sensitivity(self), found.doubts)
        inputs = "correlated, so read the Shapley effects" if found.is_correlated else "independent"
        self.run.figure(
            plots.sobol_indices(found.indices),
            "An input's share of the variance: alone (first order), with an equal part of its "
            "interactions (Shapley), and with all of them (total), with 95% intervals. "
            f"The inputs are taken as {inputs}.",
        )
        output = found.output.drop(["variance", "skewness", "kurtosis"]).rename({"std": "sd"})
        source = "that were given" if self.request.inputs else "in the table"
        caption = f"The output's mean, spread and quantiles, under the distributions {source}."
        self.run.table(pd.DataFrame([output.to_dict()]), caption)

    def show_predictions(self) -> None:
        """Save the model, and show its predictions for new rows if there are any."""
        self.run.say("## Predictions")
        if is_adaptive(self.model.estimator):
            self._write(folder.MODEL, model_bytes(replace(self.model, cautions=self.cautions)))
            path = folder.MODEL if self._spell is as_flag else self.run.folder / folder.MODEL
            _say(
                f"{path} holds {ADAPTIVE}, fitted on all {len(self.target):,} rows, for the "
                "command srfstudy predict. It contains training data: share it as you would "
                "the table."
            )
        if self._prepared.new_rows is None:
            return
        with spelling(self._spell):
            table, notes = predict_rows(self.model, self._prepared.new_rows)
        self._save(table, "predictions")
        self.run.record(prediction_notes=notes)
        detail = "class probabilities" if self.target.classes else f"{COVERAGE:.0%} intervals"
        _say(f"predictions.csv holds its predictions, with {detail}. Rows: {len(table):,}.", notes)
        shown = table.head(_MAX_TABLE_ROWS if "time" in table else 10)
        shown = shown.drop(columns=["outside_training_range", "missing_inputs"])
        if "time" in table and (time := self.table.time) is not None:
            if not self.target.classes:
                self._show_forecasts(time, table.assign(block=0), "The new rows' forecasts")
            shown.insert(0, str(time.name), shown.pop("time").map(sentences.cell), True)
        if not any(shown["outside_columns"]):
            shown = shown.drop(columns="outside_columns")
        caption = f"{len(shown)} of the predictions; rows are numbered as in the file."
        self.run.table(shown.rename(columns=lambda name: name.replace("_", " ")), caption)

    def _leading_effects(self) -> list[Effect]:
        """Those that matter. A date that acts through its seasons alone is shown by them."""
        seasonal = {e.input.owner for e in self.effects if e.input.owner != e.input.name}
        kept = [e for e in self.effects if e.low * e.high > 0 or e.input.name not in seasonal]
        return kept[:_MAX_EFFECTS] if self.importance["matters"].any() else []

    def _show_effects(self) -> None:
        classes = self.target.classes
        curves = pd.concat(e.curves.assign(column=e.input.name) for e in self.effects)
        named = ["column", "value", *["class"] * bool(classes), "effect", "low", "high"]
        self._save(curves.rename(columns={"label": "class"})[named], "effects")
        sizes = pd.DataFrame(
            {"column": e.input.name, "class": e.label, "from": e.ends[0], "to": e.ends[1]}
            | {"size": e.size, "low": e.low, "high": e.high, "in_model": e.modelled}
            | {"p_value": self.p_values[e.input.owner]}
            for e in self.effects
        ).drop(columns=[] if classes else "class")
        self._save(sizes, "effect_sizes")
        if not (leading := self._leading_effects()):
            return
        shown = sizes.filter(["column", "class"]).join(sizes[["from", "to"]].map(sentences.cell))
        shown["change"], shown["in the saved model"] = _spans(sizes, "size", ""), sizes["in_model"]
        shown["p-value"] = [f"{p:.2g}" if p >= 0.001 else "under 0.001" for p in sizes["p_value"]]
        unit, name = "row", plots.label(self.table.y.name)
        if self.table.group or self.has_setting_variance:
            unit = quote(self.table.group) if self.table.group else "setting"
        allowance = "errors that persist in time" if self.forecast else f"the scatter by {unit}"
        self.run.table(
            shown.head(_MAX_TABLE_ROWS).rename(columns=str.capitalize),
            f"The change in {'probability' if classes else 'the target'} between two values of an "
            f"input, with the others alike. It is from a regression that allows for {allowance}, "
            "with a 95% interval. The p-value is the chance of such evidence without any effect.",
        )
        labels = [classes[code] for code in self._shown_classes()] if classes else [""]
        if classes:
            name = f"Probability of {plots.label(labels[0])}" if len(labels) == 1 else "Probability"
        elif self.target.is_counts:
            name += f" per {plots.label(self.request.exposure)}"
        caption = (
            "That regression's mean along each input, with 95% intervals. Ticks mark the data."
        )
        self.run.figure(plots.effects(leading, labels, name), caption)

    def _show_forecasts(self, time: pd.Series, rows: pd.DataFrame, title: str) -> None:
        averaged = "" if time.is_unique else " The rows of one time are averaged."
        caption = f"{title}, with {COVERAGE:.0%} intervals.{averaged}"
        self.run.figure(plots.forecasts(time, self.table.y, rows), caption)

    def _meanings(self) -> str:
        text = (
            "RMSE, the root mean squared error, is the typical miss in the target's units. R² is "
            "the share of the variation that is accounted for."
        )
        if self.target.classes:
            text = (
                "The Brier score is the squared error of the probabilities, summed over the "
                "classes, from 0 to 2: for two classes, twice the usual one. It and log loss are "
                "better if lower. ROC AUC is 0.5 for guessing and 1 for a perfect ranking."
            )
        if self.target.is_counts:
            return f"{text} A lower Poisson deviance is better. Linear is a Poisson regression."
        weights = self.table.weights
        return text if weights is None else f"{text} Rows count by {quote(str(weights.name))}."

    def _shown_classes(self) -> list[int]:
        """The rarer of two classes, or the commonest of more."""
        sizes = np.bincount(self.target.values)
        return [int(sizes.argmin())] if len(sizes) == 2 else [*np.argsort(-sizes)[:_MAX_CURVES]]

    def _is_free(self, out: Path) -> bool:
        record = out / f"{self.run.name}.provenance.json"
        paths, inputs = [out / name for name in folder.RESULTS], self.request.files
        return not folder.holds_another(record, self.request) and all(
            folder.is_replaceable(path, record) and path.resolve() not in map(Path.resolve, inputs)
            for path in paths
        )

    def _save(self, frame: pd.DataFrame, name: str) -> None:
        self._write(f"{name}.csv", folder.to_csv(frame))

    def _write(self, name: str, content: bytes) -> None:
        write_files(self.run.folder, {name: content})
        self.run.record(digests={name: folder.digest(content)})


def _say(text: str, items: Sequence[str] = (), *, lead: str = "", boxed: bool = False) -> None:
    display.display(display.HTML(_PASSAGE.render(text=text, items=items, lead=lead, boxed=boxed)))


def _spans(table: pd.DataFrame, name: str, prefix: str) -> list[str]:
    bounds = table[[name, f"{prefix}low", f"{prefix}high"]].to_numpy()
    return ["{} ({} to {})".format(*map(number, row)) for row in bounds]


def _score_rows(table: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame({"Method": table["method"]})
    for name, title in {"rmse": "RMSE", "brier": "Brier score", "accuracy": "Accuracy"}.items():
        if name in table:
            shown[title] = _spans(table, name, f"{name}_")
    plain = {"r2": "R²", "deviance": "Deviance", "roc_auc": "ROC AUC", "log_loss": "Log loss"}
    shown = shown.join(table.filter(plain).rename(columns=plain))
    verdicts = np.where(table["behind_best"], "clearly behind", "not clearly behind")
    return shown.assign(**{"Against the best": ["best", *verdicts[1:]]})
