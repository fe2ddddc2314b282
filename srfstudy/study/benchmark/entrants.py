"""The methods in the benchmark. Peers have their defaults, and one thread."""

from importlib import import_module

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.baselines.gaussian_process import GPARDRegressor
from srfstudy.study.run import Run

OURS, REFERENCE = "Adaptive SRF", "GP-ARD"
_BOOSTERS = {
    "LightGBM": ("lightgbm", "LGBM", {"n_jobs": 1, "verbose": -1}),
    "CatBoost": (
        "catboost",
        "CatBoost",
        {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "random_state": 0},
    ),
}


def regressors(run: Run, *, catboost: bool) -> dict[str, BaseEstimator]:
    """The regressors that are installed. The others are reported as not run."""
    return {
        OURS: AdaptiveSRFRegressor(),
        REFERENCE: GPARDRegressor(),
        "Ridge": RidgeCV(np.logspace(-6, 6, 25)),
        "Forest": RandomForestRegressor(),
        **_boosters(run, "Regressor", catboost),
    }


def classifiers(run: Run, *, catboost: bool) -> dict[str, BaseEstimator]:
    """Likewise for classes. The RBF machine tunes C, and its probabilities are Platt's."""
    machine = CalibratedClassifierCV(SVC(), ensemble=False, cv=3)
    grid = {"estimator__C": [1, 10, 100]}
    return {
        OURS: AdaptiveSRFClassifier(),
        "RBF SVM": GridSearchCV(machine, grid, scoring="neg_log_loss", cv=3),
        "Logistic": LogisticRegression(max_iter=1000),
        "Forest": RandomForestClassifier(),
        **_boosters(run, "Classifier", catboost),
    }


def _boosters(run: Run, kind: str, catboost: bool) -> dict[str, BaseEstimator]:
    found = {}
    for name, (package, prefix, settings) in _BOOSTERS.items():
        if name == "CatBoost" and not catboost:
            continue
        if run.can_run(name, package):
            found[name] = getattr(import_module(package), prefix + kind)(**settings)
    return found
