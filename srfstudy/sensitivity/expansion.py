"""The Fourier expansion b + sum over k of a_k cos(w_k . x) + b_k sin(w_k . x), and its fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.ridge import BATCH_ROWS, RidgeFit, RidgePath
from srfstudy._uncertainty.designs import on_levels

LOWEST_OCTAVE, HIGHEST_OCTAVE = -3, 5
SMALLEST_GAIN = 0.01
NYQUIST_SHARE, LINE_SHARE = 0.5, 0.05


def fourier_features(X: Matrix, frequencies: Matrix) -> Matrix:
    """The K cosines, then the K sines, of each row: shape (n_rows, 2 K)."""
    phases = X @ frequencies.T
    features = np.empty((len(X), 2 * len(frequencies)))
    np.cos(phases, out=features[:, : len(frequencies)])
    np.sin(phases, out=features[:, len(frequencies) :])
    return features


def ridge_path(X: Matrix, frequencies: Matrix) -> RidgePath:
    """The ridge regressions on the Fourier features of `X`."""
    return RidgePath(partial(fourier_features, frequencies=frequencies), X)


def frequency_limits(X: Matrix) -> Vector | None:
    """The highest frequency for each input that has few levels, or None if none has.

    On levels h apart, w and 2 pi / h - w are the same feature, and no held-out row can tell them
    apart. So the limit is a fraction of pi / h, and for two levels it allows only a line.
    """
    counts = on_levels(X)
    if not (counts > 1).any():
        return None
    limits = np.full(X.shape[1], np.inf)
    for i in np.flatnonzero(counts > 1):
        share = max(NYQUIST_SHARE * (counts[i] - 2) / counts[i], LINE_SHARE)
        limits[i] = share * np.pi / np.diff(np.unique(X[:, i])).max()
    return limits


def _scaled(drawn: Matrix, octave: int, limits: Vector | None) -> Matrix:
    frequencies = drawn * 2.0**octave
    return frequencies if limits is None else frequencies / np.hypot(1, frequencies / limits)


@dataclass(frozen=True)
class Expansion:
    """A fitted expansion. Its frequencies are those drawn times ``2 ** octave``, up to `limits`."""

    drawn: Matrix
    octave: int
    fit: RidgeFit
    limits: Vector | None = None

    @property
    def frequencies(self) -> Matrix:
        """The w_k, shape (n_frequencies, n_inputs)."""
        return _scaled(self.drawn, self.octave, self.limits)

    def predict(self, X: Matrix) -> Vector:
        """The value at each row of `X`, computed in batches."""
        frequencies = self.frequencies
        values = np.empty(len(X))
        for rows in chunks(len(X), BATCH_ROWS):
            values[rows] = fourier_features(X[rows], frequencies) @ self.fit.coefficients
        return values + self.fit.intercept

    def resampled(self, X: Matrix, n_resamples: int, rng: np.random.Generator) -> Matrix:
        """Coefficients refitted to wild resamples of the training rows, (n_resamples, 2 K).

        A resample is the fit plus its leave-one-out residuals with random signs, so the error may
        vary from place to place. Frequencies and ridge are held, so one spectrum serves all.
        """
        path, fitted, refits = ridge_path(X, self.frequencies), self.predict(X), []
        for draws in chunks(n_resamples, 50):
            noise = rng.choice([-1.0, 1.0], (draws.stop - draws.start, len(X))) * self.fit.residuals
            refits.append(path.coefficients((fitted + noise).T, self.fit.penalty).T)
        return np.vstack(refits)


def fit_expansion(
    X: Matrix, y: Vector, drawn: Matrix, *, starts: tuple[int, ...], walk: bool = True
) -> Expansion:
    """Fit on the frequencies `drawn`, choosing their scale and the ridge by leave-one-out.

    Each scale costs an eigendecomposition, so the search walks downhill from the best of the
    octaves in `starts`, and stops where the ground is flat. Without `walk` it tries only those.
    """
    limits = frequency_limits(X)
    fits = {octave: ridge_path(X, _scaled(drawn, octave, limits)).best_fit(y) for octave in starts}
    best = min(fits, key=lambda octave: fits[octave].error)
    for step in (1, -1) if walk else ():
        while LOWEST_OCTAVE <= (octave := best + step) <= HIGHEST_OCTAVE and octave not in fits:
            fits[octave] = ridge_path(X, _scaled(drawn, octave, limits)).best_fit(y)
            if fits[octave].error < (1 - SMALLEST_GAIN) * fits[best].error:
                best = octave
    return Expansion(drawn, best, fits[best], limits)
