"""The search for the hyperparameters of highest posterior density."""

from dataclasses import replace
from functools import partial

import numpy as np

from srfstudy._numerics.arrays import Vector
from srfstudy.adaptive.model import Model
from srfstudy.adaptive.selection import choose_support, revive_pair
from srfstudy.adaptive.settings import SETTINGS, Parameters, Stage
from srfstudy.adaptive.sites import sample_sites

FIRST_STRIDE, LONGEST_STRIDE, STEPS_A_ROUND = 0.12, 0.5, 4  # Of Rprop.


class Search:
    """The state of a search on `model`, in which the `pinned` hyperparameters keep their values.

    The `model` changes as inputs are pruned, and the site parameters `sites` are refined whenever
    they are visited. Only `leading` inputs move their hyperparameters: others would fit noise.
    """

    def __init__(self, model: Model, pinned: dict[str, float], rng: np.random.Generator) -> None:
        self.model, self.pinned, self.rng = model, pinned, rng
        terms, self.leading = model.covariance.terms, model.covariance.support.copy()
        self.priors = model.priors(max(1, len(set(terms[self.leading]))))
        self.parameters = {name: np.array(p.centre, float) for name, p in self.priors.items()}
        self.parameters["relevance"] = np.zeros(terms[-1] + 1)
        self.sites = model.likelihood.start()
        self._duals = np.zeros_like(self.sites[0])
        self.n_rounds = 0
        self._move({})

    def admit_leaders(self, *, pairs: bool, restart: bool = False) -> None:
        """Add the inputs of most relevance to the leading ones, or `restart` with those alone."""
        if pairs:
            state = (self.model, self.parameters, self.sites, self._duals)
            self.parameters["relevance"] = revive_pair(*state, self.rng)
        covariance = self.model.covariance
        by_input = self.parameters["relevance"][covariance.terms]
        relevance = np.where(covariance.support, by_input, -np.inf)
        leaders = relevance > relevance.max() - SETTINGS.leading_gap
        self.leading = leaders if restart else self.leading | leaders
        for name, prior in self.priors.items():
            if prior.by_input:
                self.parameters[name][~self.leading] = 0

    def add_directions(self) -> None:
        """Start as many directions among the leading inputs as the sites can support."""
        n_inputs, size = len(self.leading), max(1, int(self.leading.sum()))
        affordable = len(self._duals) // (SETTINGS.rows_a_weight * size)
        count = min(SETTINGS.most_directions, size - 1, affordable)
        draws = self.rng.standard_normal((n_inputs, count)) * self.leading[:, None]
        if not self.parameters[name := "smooth.directions"].size:
            self.parameters[name] = 0.3 / np.sqrt(size) * draws
            self.priors[name] = replace(self.priors[name], centre=0.0)
            self._move({})

    def settle(self, *, prunes: bool) -> None:
        """Take rounds of Rprop on all sites for as long as they pay, and prune after the first.

        Its strides shrink to suit nearly noise-free data, where Adam's would not.
        """
        slopes_now = partial(self._slopes, np.arange(len(self._duals)))
        slopes = slopes_now()
        strides = {name: np.full_like(slope, FIRST_STRIDE) for name, slope in slopes.items()}
        signs = {name: np.zeros_like(slope) for name, slope in slopes.items()}
        for count in range(1, SETTINGS.most_rounds + 1):
            gain = 0.0
            for _ in range(STEPS_A_ROUND):
                for name, slope in slopes.items():
                    sign = _soft_sign(slope)
                    agreement = sign * signs[name]
                    growth = np.where(agreement > 0, 1.3, 2.0) ** agreement
                    strides[name] = np.minimum(strides[name] * growth, LONGEST_STRIDE)
                    signs[name] = sign * (1 + np.minimum(agreement, 0))
                before = self.parameters
                self._move({name: strides[name] * signs[name] for name in slopes})
                earlier, slopes = slopes, slopes_now()
                # The trapezoid rule, since site parameters give a gradient but no cheap value.
                rise = sum(
                    np.sum((value - before[name]) * (earlier[name] + slopes[name])) / 2
                    for name, value in self.parameters.items()
                )
                if rise < 0:  # It overshot a narrow ridge, along which it would only bounce.
                    for name, slope in slopes.items():
                        turned = np.minimum(_soft_sign(slope) * _soft_sign(earlier[name]), 0)
                        strides[name] = strides[name] * 3.0**turned
                        signs[name] = np.zeros_like(slope)
                    self.parameters, slopes = before, earlier
                gain += abs(rise)  # A fall, too, shows that the top is not yet near.
            self.n_rounds += 1
            if count == 1 and prunes:
                self.prune()
                slopes = slopes_now()
            elif gain < 1:  # In log posterior.
                break

    def prune(self) -> None:
        """Drop the inputs that the marginal likelihood does not need."""
        support = choose_support(self.model, self.parameters, self.sites)
        covariance = replace(self.model.covariance, support=support)
        self.model = replace(self.model, covariance=covariance)
        self.leading = support & (self.leading | (support.sum() <= SETTINGS.most_leading))

    def climb(self, stage: Stage, *, exceptions: bool = True) -> None:
        """Take Adam's steps on batches; the rate falls to zero over the stage's second half."""
        means: Parameters = {}
        squares: Parameters = {}
        for step in range(1, stage.steps + 1):
            rows = sample_sites(len(self._duals), stage.rows, self.rng, self.model.groups)
            rate, moves = stage.rate * min(1, 2 * (stage.steps + 1 - step) / stage.steps), {}
            for name, slope in self._slopes(rows).items():
                means[name] = 0.7 * means.get(name, 0.0) + 0.3 * slope
                squares[name] = 0.9 * squares.get(name, 0.0) + 0.1 * slope**2
                typical = np.sqrt(squares[name] / (1 - 0.9**step)) + 0.1
                if exceptions or not name.endswith(".exception"):
                    moves[name] = rate * means[name] / (1 - 0.7**step) / typical
            self._move(moves)
        self.n_rounds += 1

    def _slopes(self, rows: Vector) -> Parameters:
        """The gradient of the log posterior on `rows`, whose site parameters are then refined."""
        batch = self.model.take(rows)
        gradient, self._duals[rows], cavities = batch.gradient(self.parameters, self.sites[:, rows])
        if not batch.likelihood.is_exact:
            refined = batch.likelihood.refine(self.sites[:, rows], cavities, SETTINGS.damping)
            self.sites[:, rows] = refined

        relevance = self.parameters["relevance"]
        pull = np.log(len(relevance) + 1) * relevance / (1 + relevance**2)
        slopes = {"relevance": gradient["relevance"] - pull}
        n_leading = len(set(self.model.covariance.terms[self.leading]))
        tightness = 1 + SETTINGS.regularisation * n_leading / len(self._duals)
        for name, prior in self.priors.items():
            pull = (self.parameters[name] - prior.centre) / prior.deviation**2
            if prior.by_input:
                slopes[name] = ((gradient[name] - tightness * pull).T * self.leading).T
            else:
                slopes[name] = np.asarray(gradient[name] - pull)
        return slopes

    def _move(self, moves: Parameters) -> None:
        paces = {name: prior.pace for name, prior in self.priors.items()}
        self.parameters = {
            name: np.full_like(value, self.pinned[key])
            if (key := name.rpartition(".")[2]) in self.pinned
            else np.array(value + paces.get(name, 1.0) * moves.get(name, 0.0))
            for name, value in self.parameters.items()
        }


def _soft_sign(slope: Vector) -> Vector:
    """With a hard sign, rounding would steer the parameters that have no slope."""
    return slope / np.hypot(slope, 0.05)
