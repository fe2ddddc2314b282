"""The article's tables, each computed from the committed run's result files.

Every cell is text, as the article shows it. A dash stands for what the run did not measure.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy.stats import gmean

from srfstudy.datasets import arena_errors
from srfstudy.study import intervals
from srfstudy.study.paper import against_the_mean, percent, title_of, two_digits

Results = Mapping[str, pd.DataFrame]
WEIGHTED = "Weighted SRF (ours)"
DASH = "\N{EN DASH}"
NOT_RUN = "not run"


def table_of(rows: Mapping[str, Mapping[str, str]], corner: str) -> pd.DataFrame:
    """A frame from cells by row and by column. `corner` heads the rows' names."""
    table = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name=corner))
    return table.fillna(DASH)


def extent(values: pd.Series) -> str:
    """One whole number, or the least and the greatest."""
    return " to ".join(f"{end:,.0f}" for end in sorted({values.min(), values.max()}))


def sizes(results: Results) -> pd.DataFrame:
    """How large the experiments are."""
    experiments = {
        "The paper's simulations": ("simulations", "n_train"),
        "The paper's real tables": ("real_data", "n_train"),
        "The slides' functions": ("sensitivity_weighting", "n_rows"),
        "Our twelve functions": ("structures", "n_rows"),
        "Our new functions": ("structures_sweeps", "n_rows"),
    }
    rows = {}
    for title, (file, n_rows) in experiments.items():
        fits = results[file]
        rows[title] = {
            "Training rows": extent(fits[n_rows]),
            "Replications": str(fits["replication"].nunique()),
        }
        if "n_inputs" in fits:
            rows[title]["Inputs"] = extent(fits["n_inputs"])
    return table_of(rows, "Experiment")


def claims(results: Results) -> pd.DataFrame:
    """The verdicts on the paper's main claim and on some others, with all methods tuned."""
    statements = {
        "best_scaled": "SRF-II is best on the nonlinear simulations",
        "best_real": "SRF-II is best on the real tables",
        "best_correlated": "SRF-II is best with correlated inputs",
        "layers_real": "Two layers beat one on the real tables",
        "plateau": "More directions stop helping",
        "maxmin": "The directions with most weight favour the inputs that matter",
    }
    verdicts = results["claims"].set_index("claim")["verdict"]
    rows = {}
    for key, statement in statements.items():
        outcomes = results["claim_comparisons"].query(f"claim == '{key}'")["verdict"]
        rows[statement] = {
            "Verdict": verdicts[key].removesuffix(" at this size"),
            "Comparisons": str(len(outcomes)),
            "For": str((outcomes == "holds").sum()),
            "Against": str((outcomes == "does not hold").sum()),
        }
    return table_of(rows, "Claim")


def errors(results: Results) -> pd.DataFrame:
    """The claims report's table "Against the mean", without its intervals."""
    methods = ["SRF-II", "Random Forest", "NN-2", "GP-ARD (added peer)", WEIGHTED]
    rows = {}
    for title, shares in against_the_mean(results, methods).items():
        rows[title] = dict.fromkeys(methods, DASH)
        rows[title] |= {method: percent(share.value) for method, share in shares.items()}
    return table_of(rows, "Problem")


def lower_or_higher(errors: pd.Series, others: pd.Series) -> str:
    """What the 95% interval of a ratio of paired errors shows."""
    ratio = intervals.paired_ratio(errors, others)
    return "lower" if ratio.high < 1 else "higher" if ratio.low > 1 else "not clearly different"


def slides(results: Results) -> pd.DataFrame:
    """The slides' rule beside dense features and the control."""
    theirs = ["griewank", "dixon_price", "dixon_price_printed", "sobol_g"]
    shown = [*theirs, "friedman_1", "ishigami", "diagonal_wave"]
    methods = ["Dense", "Equal weights", "Slides' rule"]
    rows = {}
    for function in shown:
        fits = results["sensitivity_weighting"].query(f"function == '{function}'")
        paired = fits.pivot(index="replication", columns="method", values="error")
        row = dict.fromkeys([*methods, "Against equal weights"], NOT_RUN)
        for method in paired.columns.intersection(methods):
            row[method] = two_digits(gmean(paired[method].dropna()))
        if "Equal weights" in paired:
            outcome = lower_or_higher(paired["Slides' rule"], paired["Equal weights"])
            row["Against equal weights"] = outcome
        rows[title_of(function)] = row
    return table_of(rows, "Function")


def structures(results: Results) -> pd.DataFrame:
    """Weighted SRF beside its peers, over the functions of known structure."""
    paired = results["structures"].pivot_table("score", ["problem", "replication"], "method")
    new_fits = results["structures_sweeps"].groupby("method")
    rows = {}
    for method, fits in results["structures"].groupby("method", sort=False):
        on_new = new_fits.get_group(method)
        rows[method] = {
            "Error": percent(gmean(fits["score"])),
            "Fits that fail": percent(fits["failed"].mean()),
            "Seconds": two_digits(fits["seconds"].median()),
            "Error on new functions": percent(gmean(on_new["score"])),
            "Fits that fail there": percent(on_new["failed"].mean()),
        }
        if method != WEIGHTED:
            problems = paired[[WEIGHTED, method]].dropna().groupby("problem")
            outcomes = [lower_or_higher(each[WEIGHTED], each[method]) for _, each in problems]
            rows[method]["Ours is better"] = str(outcomes.count("lower") or "none")
            rows[method]["Ours is worse"] = str(outcomes.count("higher") or "none")
    return table_of(rows, "Method")


def tools(results: Results) -> pd.DataFrame:
    """The headline of each tool's benchmark, computed as in its report."""
    ours = "Adaptive SRF (ours)"
    own = results["tabarena"].query(f"method == '{ours}'").set_index("table")["error"]
    entries = arena_errors()[own.index]
    entries.loc[ours] = own
    places = entries.rank().mean(axis=1).rank(method="max")

    least_error = 0.001  # The report counts anything smaller as this.
    fits = results["simulators"].set_index(["function", "n", "seed", "method"])
    logs = np.log(fits["rmse"].clip(lower=least_error)).unstack()
    peers = logs.drop(columns="Surrogate")
    gap = max((logs["Surrogate"] - peers[peer]).mean() for peer in peers)
    rows = {
        "Adaptive SRF": {
            "Problems": str(len(own)),
            "Result": f"place {places[ours]:.0f} of {len(places)}",
        },
        "Surrogate": {
            "Problems": str(results["simulators"]["function"].nunique()),
            "Result": f"{np.exp(gap):.2f} times the error",
        },
    }
    return table_of(rows, "Tool")


# By the anchor of its heading in the article.
TABLES: dict[str, Callable[[Results], pd.DataFrame]] = {
    "table-1": sizes,
    "table-2": claims,
    "table-3": errors,
    "table-4": slides,
    "table-5": structures,
    "table-6": tools,
}
