"""The slides' results, unnested."""

import pandas as pd

from srfstudy.study.slides.experiments import WEIGHTED

SLIDES_FUNCTIONS = ("griewank", "dixon_price", "sobol_g")


def scores(results: pd.DataFrame) -> pd.DataFrame:
    """The results without their nested columns."""
    return results.drop(columns=["round_errors", "round_weights"], errors="ignore")


def rounds(results: pd.DataFrame) -> pd.DataFrame:
    """The weighted fits' test errors, a row a round."""
    fits = results[results["method"] == WEIGHTED]
    rows = [
        (fit.function, fit.replication, number, error)
        for fit in fits.itertuples()
        for number, error in enumerate(fit.round_errors)
    ]
    return pd.DataFrame(rows, columns=["function", "replication", "round", "error"])


def weights(results: pd.DataFrame) -> pd.DataFrame:
    """The weighted fits' weights on the slides' functions, a row an input and a round."""
    fits = results[(results["method"] == WEIGHTED) & results["function"].isin(SLIDES_FUNCTIONS)]
    rows = [
        (fit.function, fit.replication, number, position, weight)
        for fit in fits.itertuples()
        for number, values in enumerate(fit.round_weights)
        for position, weight in enumerate(values, start=1)
    ]
    return pd.DataFrame(rows, columns=["function", "replication", "round", "input", "weight"])
