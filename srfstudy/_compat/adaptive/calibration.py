"""Intervals and probabilities, calibrated on predictions of rows that a ridge did not see."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax, stdtrit

from srfstudy._numerics.arrays import Matrix, Vector

SHARPNESS_DEVIATION = 0.07  # Of the prior on its log; few rows are too optimistic to trust.
LOGITS_PER_PROBIT = 1.7  # The logistic curve's heavier tails forgive a confident mistake.


def residual_scores(latent: Vector, sides: Vector, held_out: Matrix) -> Vector:
    """Sorted absolute residuals in predicted deviations; 0 on the right side of a plateau."""
    means, variances = held_out
    scores = (latent - means) / np.sqrt(variances)
    scores = np.where(sides == 0, np.abs(scores), np.maximum(sides * scores, 0))
    return np.sort(scores[np.isfinite(means)])


def score_quantile(scores: Vector, coverage: float) -> float:
    """The conformal quantile of sorted `scores`; Student's tail where they are too few."""
    rank = int(np.ceil(coverage * (len(scores) + 1)))
    if rank <= len(scores):
        return float(scores[rank - 1])
    return float(max(scores[-1], stdtrit(len(scores) - 1, (1 + coverage) / 2)))


def class_scores(moments: Sequence[Matrix]) -> Matrix:
    """Log probabilities that each response is positive, shape (n_rows, n_classes).

    A single response stands for two classes.
    """
    margins = [means / np.sqrt(variances) for means, variances in moments]
    return log_expit(
        LOGITS_PER_PROBIT
        * np.column_stack(margins if len(margins) > 1 else [-margins[0], margins[0]])
    )


def fit_sharpness(scores: Matrix, codes: Vector) -> float:
    """The factor on held-out `scores` whose softmax best predicts the classes `codes`."""
    known = np.isfinite(scores).all(axis=1)
    if not known.any():
        return 1.0
    scores, codes = scores[known], codes[known]

    def loss(log_sharpness: float) -> float:
        logs = log_softmax(np.exp(log_sharpness) * scores, axis=1)
        return (log_sharpness / SHARPNESS_DEVIATION) ** 2 / 2 - logs[
            np.arange(len(codes)), codes
        ].sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 1), method="bounded").x))
