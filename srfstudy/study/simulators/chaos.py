"""The peer: OpenTURNS' sparse polynomial chaos, searched over its degree and q-norm."""

import time
from typing import Any

import numpy as np
import openturns as ot

from srfstudy.study.simulators.problems import load
from srfstudy.study.tasks import magnifies_rounding

Q_NORMS = (0.5, 0.75, 1.0)
MOST_TERMS, HIGHEST_DEGREE = 1500, 14
PATIENCE = 3  # Larger bases in a row that do no better, after which a q-norm's search ends.


@magnifies_rounding
def chaos_trial(function: str, runs_per_input: int, seed: int) -> dict[str, Any]:
    """The error and total indices of the LARS fit with the least corrected leave-one-out error."""
    simulator = load(function)
    X, y = simulator.design(runs_per_input, seed)
    marginals = [_distribution(marginal) for marginal in simulator.marginals]
    ot.TBB.Disable()  # One thread, so that the time below is all of it.
    start = time.thread_time()
    fits = [fit for q in Q_NORMS for fit in _fits(X, y, marginals, q)]
    best = min(fits, key=lambda fit: fit[0])[1]
    indices = ot.FunctionalChaosSobolIndices(best)
    totals = [indices.getSobolTotalIndex(i) for i in range(len(marginals))]
    seconds = time.thread_time() - start
    rmse = simulator.relative_error(lambda new: np.ravel(best.getMetaModel()(new)))
    return {"n": len(X), "seconds": seconds, "rmse": rmse, "total": totals}


def _fits(X: Any, y: Any, marginals: list[Any], q: float) -> list[tuple[float, Any]]:
    order = ot.HyperbolicAnisotropicEnumerateFunction(len(marginals), q)
    families = [ot.UniVariateDistributionPolynomialFactory(marginal) for marginal in marginals]
    basis = ot.OrthogonalProductPolynomialFactory(families, order)
    fits: list[tuple[float, Any]] = []
    for degree in range(1, HIGHEST_DEGREE + 1):
        if (size := order.getBasisSizeFromTotalDegree(degree)) > MOST_TERMS:
            break
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        algorithm = ot.FunctionalChaosAlgorithm(
            X, y[:, None], ot.JointDistribution(marginals), ot.FixedStrategy(basis, size),
            ot.LeastSquaresStrategy(selection),
        )  # fmt: skip
        algorithm.run()
        result = algorithm.getResult()
        fits.append((min(result.getErrorHistory()), result))
        if len(fits) - 1 - np.argmin([error for error, _ in fits]) >= PATIENCE:
            break
    return fits


def _distribution(marginal: Any) -> Any:
    """A marginal of uqtestfuns as OpenTURNS'."""
    kind, p = marginal.distribution, [float(value) for value in marginal.parameters]
    if kind == "triangular":
        return ot.Triangular(p[0], p[2], p[1])
    makers = {"uniform": ot.Uniform, "normal": ot.Normal, "lognormal": ot.LogNormal}
    makers["gumbel"] = lambda mode, scale: ot.Gumbel(scale, mode)
    whole = makers[kind.removeprefix("trunc-")](*p[:2])
    if kind.startswith("trunc-"):
        return ot.TruncatedDistribution(whole, ot.Interval(marginal.lower, marginal.upper))
    return whole
