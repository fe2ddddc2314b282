"""The sections of the report on a user's table. Each shows some of the findings, and saves them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from IPython import display

from srfstudy.analyze import folder, plots, scores
from srfstudy.analyze.findings import Findings
from srfstudy.analyze.methods import ADAPTIVE, MEAN
from srfstudy.analyze.predictor import COVERAGE, is_adaptive, predict_rows
from srfstudy.analyze.request import Request, as_flag, as_parameter, spelling
from srfstudy.analyze.saving import model_bytes
from srfstudy.analyze.validation import COVERAGES, MAX_SHUFFLED
from srfstudy.analyze.wording import cell, say, say_each
from srfstudy.paths import write_files
from srfstudy.study import Run, number

_MAX_TABLE_ROWS, _MAX_CURVES, _MAX_EFFECTS = 40, 7, 6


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
        first = run.folder / f"{run.name}.provenance.json"
        record = folder.free_record(first, self.table.name, request)
        run.folder = record.parent
        for name in ("predictions.csv", "sensitivity.csv"):  # This run may write none.
            (run.folder / name).unlink(missing_ok=True)
        run.record(
            heading=f"{self.table.name}: predicting {self.table.y.name}",
            analysis=folder.identity(request, run.folder),
            digests=folder.read_record(record).get("digests", {}),
        )

    @cached_property
    def cautions(self) -> list[str]:
        """What not to trust, the gravest first."""
        with spelling(self._spell):
            doubts = self.sensitivity.doubts if self.request.sensitivity else []
            return self.warnings + say_each("cautions", self) + doubts

    def show_summary(self) -> None:
        """How good the model is, what matters, and what not to trust."""
        copies, cautions = self.warnings, self.cautions[len(self.warnings) :]
        quality, inputs = say("quality", self), say("what_matters", self)
        if self.request.sensitivity:
            inputs += " " + say("sensitivity", self.sensitivity)
        sizes = [say("size", effect, self) for effect in self.clear_effects[:_MAX_EFFECTS]]
        self.run.record(findings=" ".join([*copies, quality, inputs, *sizes, *cautions]))
        if copies:
            _show(" ".join(copies), lead="Check this first.", boxed=True)
        _show(quality, lead="How good is the model?")
        _show(inputs, sizes, lead="What matters?")
        _show(self.table.summary, self.table.decisions, lead="What was analysed?")
        _show("", [*cautions, say("always")], lead="What not to trust", boxed=True)

    def show_table(self) -> None:
        """What was read, and what was left out."""
        _show("", [note for note in self.table.notes if note not in self.table.decisions])
        columns = self.table.columns
        if len(columns) > _MAX_TABLE_ROWS:
            columns = columns.sort_values("use", key=lambda use: use == "input", kind="stable")
        shown = columns.head(_MAX_TABLE_ROWS).reset_index(drop=True).rename(columns=str.capitalize)
        self.run.table(shown, say("columns_caption", len(shown), len(columns)))

    def show_scores(self) -> None:
        """Each method's error, and the predictions of adaptive SRF and its best rival."""
        table, held = self.scores, self.held_out
        self._save(table, "scores")
        _show(say("winner", table), say_each("methods", table))
        self.run.table(_score_rows(table), say("scores_caption", self))
        if new := self.at_new_settings:
            self.run.table(_score_rows(scores.score_table(new)), say("settings_caption"))
        rival = next((name for name in table["method"] if name not in {ADAPTIVE, MEAN}), MEAN)
        pair = {name: held.predictions[name] for name in (ADAPTIVE, rival)}
        if self.target.classes:
            figure = plots.roc_curves(pair, held.target, self._shown_classes())
            self.run.figure(figure, say("pair_caption", self))
            counts = self.confusion.rename(columns="Predicted {}".format).rename_axis("Observed")
            found = (np.diag(counts) / counts.sum(axis=1).clip(lower=1)).map("{:.0%}".format)
            self.run.table(counts.assign(Found=found), say("confusion_caption", held.target))
        elif (time := self.table.time) is not None:
            bounds = held.bounds[:, COVERAGES.index(COVERAGE)]
            rows = pd.DataFrame(bounds, columns=["lower", "upper"]).assign(block=held.folds)
            rows = rows.assign(prediction=pair[ADAPTIVE][:, 0], time=time.to_numpy()[held.rows])
            figure = plots.forecasts(time, self.table.y, rows)
            self.run.figure(figure, say("forecasts_caption", self, False))
        else:
            figure = plots.predicted_against_observed(pair, held.target, self.table.y.name)
            self.run.figure(figure, say("pair_caption", self))

    def show_inputs(self) -> None:
        """The inputs that matter, and their effects."""
        table, columns = self.importance, self.table.columns[["column", "use"]]
        unused = columns[~columns["use"].isin(["input", "target"])]
        unused = unused.assign(importance=0.0, low=0.0, high=0.0, matters=False)
        self._save(pd.concat([table.assign(use="input"), unused]), "importance")
        _show(say("what_matters", self))
        self._show_effects()
        caption = say("importance_caption", len(table), plots.MAX_BARS, MAX_SHUFFLED)
        self.run.figure(plots.importances(table.head(plots.MAX_BARS)), caption)

    def show_coverage(self) -> None:
        """How often the intervals, or the class probabilities, were right."""
        table, classes = self.coverage, self.target.classes
        _show(say("coverage", self))
        observed = [f"{r.observed:.1%} ({r.low:.1%} to {r.high:.1%})" for r in table.itertuples()]
        shown = pd.DataFrame({"Stated": table["stated"].map("{:.0%}".format), "Observed": observed})
        self.run.table(shown.assign(Rows=table["rows"]), say("coverage_caption", self))
        if classes:
            codes = self._shown_classes()
            tables = {classes[k]: scores.calibration_table(self.held_out, k) for k in codes}
            self.run.figure(plots.calibration(tables), say("calibration_caption"))

    def show_sensitivity(self) -> None:
        """Sobol' and Shapley indices, if they were asked for."""
        if not self.request.sensitivity:
            return
        self.run.say("## Sensitivity indices")
        found = self.sensitivity
        self._save(found.indices, "sensitivity")
        _show(say("sensitivity", found), found.doubts)
        self.run.figure(plots.sobol_indices(found.indices), say("indices_caption", found))
        output = found.output.drop(["variance", "skewness", "kurtosis"]).rename({"std": "sd"})
        self.run.table(pd.DataFrame([output.to_dict()]), say("output_caption", self))

    def show_predictions(self) -> None:
        """Save the model, and show its predictions for new rows if there are any."""
        self.run.say("## Predictions")
        if is_adaptive(self.model.estimator):
            self._write(folder.MODEL, model_bytes(replace(self.model, cautions=self.cautions)))
            path = folder.MODEL if self._spell is as_flag else self.run.folder / folder.MODEL
            _show(say("saved", path, len(self.target)))
        else:  # Only adaptive SRF can be saved, and an earlier model must not pass for this one.
            (self.run.folder / folder.MODEL).unlink(missing_ok=True)
        if self.new_rows is None:
            return
        with spelling(self._spell):
            table, notes = predict_rows(self.model, self.new_rows)
        self._save(table, "predictions")
        self.run.record(prediction_notes=notes)
        _show(say("predicted", self, len(table)), notes)
        shown = table.head(_MAX_TABLE_ROWS if "time" in table else 10)
        shown = shown.drop(columns=["outside_training_range", "missing_inputs"])
        if "time" in table and (time := self.table.time) is not None:
            shown.insert(0, "time", shown.pop("time").map(cell))
            if not self.target.classes:
                figure = plots.forecasts(time, self.table.y, table.assign(block=0))
                self.run.figure(figure, say("forecasts_caption", self, True))
        shown = shown.loc[:, (shown != "").any()].rename(columns=lambda c: c.replace("_", " "))
        self.run.table(shown, say("predictions_caption", len(shown), len(table)))

    def _show_effects(self) -> None:
        classes, unused = self.target.classes, [] if self.target.classes else ["class"]
        self._save(pd.concat(e.curves for e in self.effects).drop(columns=unused), "effects")
        sizes = pd.DataFrame(
            {"column": e.input.name, "class": e.label, "from": e.ends[0], "to": e.ends[1]}
            | {"size": e.size, "low": e.low, "high": e.high, "in_model": e.modelled}
            | {"p_value": self.p_values[e.input.owner]}
            for e in self.effects
        ).drop(columns=unused)
        self._save(sizes, "effect_sizes")
        if not self.clear_effects:
            return
        shown = sizes.filter(["column", "class"])
        shown["from"] = [cell(*e.ends) for e in self.effects]
        shown["to"] = [cell(*e.ends[::-1]) for e in self.effects]
        shown["change"], shown["in the saved model"] = _spans(sizes, "size", ""), sizes["in_model"]
        shown["p-value"] = [f"{p:.2g}" if p >= 0.001 else "under 0.001" for p in sizes["p_value"]]
        shown = shown.head(_MAX_TABLE_ROWS).rename(columns=str.capitalize)
        self.run.table(shown, say("sizes_caption", self))
        labels, name = [""], plots.label(self.table.y.name)
        if classes:
            labels = [classes[code] for code in self._shown_classes()]
            name = f"Probability of {plots.label(labels[0])}" if len(labels) == 1 else "Probability"
        elif self.target.is_counts:
            name += f" per {plots.label(self.request.exposure)}"
        figure = plots.effects(self.clear_effects[:_MAX_EFFECTS], labels, name)
        self.run.figure(figure, say("curves_caption"))

    def _shown_classes(self) -> list[int]:
        """The rarer of two classes, or the commonest of more."""
        sizes = np.bincount(self.target.values)
        return [int(sizes.argmin())] if len(sizes) == 2 else [*np.argsort(-sizes)[:_MAX_CURVES]]

    def _save(self, frame: pd.DataFrame, name: str) -> None:
        self._write(f"{name}.csv", folder.to_csv(frame))

    def _write(self, name: str, content: bytes) -> None:
        write_files(self.run.folder, {name: content})
        self.run.record(digests={name: folder.digest(content)})


def _show(text: str, items: Sequence[str] = (), *, lead: str = "", boxed: bool = False) -> None:
    display.display(display.HTML(say("html", text, items, lead, boxed)))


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
