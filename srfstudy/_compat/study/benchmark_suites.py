"""The benchmark's groups of tables, its ablations, and its own trial."""

from collections.abc import Sequence

from sklearn.base import BaseEstimator

from srfstudy.adaptive import AdaptiveSRFRegressor
from srfstudy.study.replication import Problem, Row, replicate

# The defaults were chosen on the first group. Tune nothing on the second.
DEVELOPMENT = (
    "ailerons", "communities", "concrete", "diabetes", "energy", "kin8nm", "naval", "pol",
    "power_plant", "puma32h", "space_ga", "tecator",
)  # fmt: skip
CONFIRMATION = ("airfoil", "bank32nh", "cpu_act", "elevators", "protein", "wine_red", "yacht")
CLASS_TABLES = ("ionosphere", "phoneme", "sonar", "spambase", "vehicle", "wdbc")


def ablations(ingredients: Sequence[str]) -> dict[str, BaseEstimator]:
    """The whole method, under the name "nothing", and the method without each ingredient."""
    partial = {name: AdaptiveSRFRegressor(without=(name,)) for name in ingredients}
    return {"nothing": AdaptiveSRFRegressor(), **partial}


def trial(estimator: BaseEstimator, problem: Problem, seed: int, replication: int) -> Row:
    """The scores of one replication."""
    return replicate(estimator, problem, seed, replication)[0]
