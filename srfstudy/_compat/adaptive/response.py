"""The whole method for one response: steer the law, draw features from it, solve the ridge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from srfstudy._compat.adaptive.censoring import StandIns
from srfstudy._compat.adaptive.drawing import Sampler
from srfstudy._compat.adaptive.features import Features
from srfstudy._compat.adaptive.posterior import Ridge, solve_dual
from srfstudy._compat.adaptive.steering import Steering
from srfstudy._compat.adaptive.streaming import solve_streaming
from srfstudy._compat.adaptive.warping import InputViews, Link
from srfstudy._numerics.arrays import Matrix, Vector, chunks

STEERING_ROWS = 1500
DUAL_ROWS = 3000  # With more, the ridge is streamed, on a quarter of the directions.
FIRST_DIRECTIONS, DIRECTIONS_PER_ROW = 256, 16
DRAWING_TOLERANCE = 0.005
SLOPE_ROWS = 300
BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Response:
    """A fitted latent response.

    Attributes
    ----------
    support : ndarray of bool, shape (n_inputs,)
        The inputs that it depends on.
    n_rounds : int
        The rounds of steering.
    optimism : float
        The factor by which left-out residuals understate new ones, because the law saw their
        rows: 1 + q / n for q fitted parameters, as in Akaike's final prediction error.
    """

    views: InputViews
    support: Vector
    link: Link
    ridge: Ridge
    n_rounds: int
    optimism: float

    def batches(self, X: Matrix) -> Iterator[Matrix]:
        """The latent mean and variance of successive rows, each of shape (2, batch size)."""
        features = self.ridge.features
        for rows in chunks(len(X), BATCH_CELLS // features.width):
            yield self.ridge.moments(features(self.views(X[rows]) * self.support))

    def slopes(self, X: Matrix) -> Matrix:
        """Damped gradients of the latent mean in the warped inputs, shape (n_rows, n_inputs)."""
        views = self.views(X) * self.support
        return self.ridge.features.slopes(views, self.ridge.coefficients[:, 0]) * self.support


def bytes_needed(n_rows: int, n_inputs: int, max_directions: int) -> float:
    """An upper estimate of the working memory of `fit_response`."""
    held = min(n_rows, DUAL_ROWS)
    streamed = (max_directions / 2 + n_inputs) ** 2 if n_rows > DUAL_ROWS else 0
    drawn = max_directions * (3 * held + 3 * n_inputs + 400)
    return 8.0 * (drawn + 12 * held * n_inputs + 5 * held**2 + 2 * streamed)


def fit_response(
    X: Matrix,
    views: InputViews,
    y: Vector,
    sides: Vector,
    rng: np.random.Generator,
    *,
    max_directions: int,
    without: frozenset[str],
    advance: Callable[[float], object],
) -> tuple[Response, Matrix]:
    """Fit standardised targets `y`; a row whose side is 1 or -1 lies above or below its target.

    Also returns each row's latent mean and variance from a ridge that did not see it, shape
    (2, n_rows), with NaN where there is none. The amounts given to `advance` sum to 1.
    """
    sample = _steering_rows(sides, rng)
    steering = Steering(views(X[sample]), y[sample], StandIns.start(sides[sample]), without, rng)
    n_rounds = steering.run(lambda share: advance(share / 2))
    link, support = steering.link, steering.support
    latent, draw = link.to_latent(y), Sampler(steering, rng, by_leverage="leverage" not in without)

    def views_of(rows: Vector) -> Matrix:
        return views(X[rows]) * support

    if len(y) > DUAL_ROWS:
        ridge, held_out = solve_streaming(
            draw(max(2, max_directions // 4)), views_of, latent, sides, rng,
            advance=lambda share: advance(share / 2),
        )  # fmt: skip
    elif len(y) > len(sample):
        ridge, held_out = solve_dual(
            draw(max_directions), views_of(np.arange(len(y))), latent, StandIns.start(sides), rng,
            sweeps=7,
        )  # fmt: skip
    else:
        ridge, held_out = _draw_enough(steering, draw, max_directions, rng)
    advance(0.5 * (len(y) <= DUAL_ROWS))
    optimism = 1 + steering.n_moved / len(y)
    return Response(views, support, link, ridge, n_rounds, optimism), held_out


def _steering_rows(sides: Vector, rng: np.random.Generator) -> Vector:
    """A random sample, in the table's order, of which a rare class gets up to a fifth."""
    lottery = rng.random(len(sides))
    if sides.all():
        for side in (-1, 1):
            lottery[rng.permutation(np.flatnonzero(sides == side))[: STEERING_ROWS // 5]] -= 1
    return np.sort(np.argsort(lottery)[:STEERING_ROWS])


def _draw_enough(
    steering: Steering, draw: Callable[[int], Features], most: int, rng: np.random.Generator
) -> tuple[Ridge, Matrix]:
    """Draw more directions until they predict left-out rows as infinitely many would."""
    latent, (means, variances) = steering.link.to_latent(steering.y), steering.left_out
    most = min(most, max(FIRST_DIRECTIONS, DIRECTIONS_PER_ROW * len(latent)))
    count = min(FIRST_DIRECTIONS, most)
    while True:
        known = steering.stand_ins
        stand_ins = replace(known, precisions=known.precisions.copy(), pulls=known.pulls.copy())
        ridge, held_out = solve_dual(draw(count), steering.views, latent, stand_ins, rng, sweeps=2)
        excess = np.mean((held_out[0] - means) ** 2 / variances) / DRAWING_TOLERANCE
        if excess <= 1 or count == most:
            return ridge, held_out
        # The gap falls as 1 / count.
        count = int(min(most, count * 2 ** np.ceil(np.log2(excess))))
