"""The search for the hyperparameters of highest posterior density, and for the inputs to use."""

from dataclasses import replace
from functools import partial
from math import comb, log

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.model import Model
from srfstudy.adaptive.settings import SETTINGS, Parameters, Stage
from srfstudy.adaptive.sites import sample_sites

FIRST_STRIDE, LONGEST_STRIDE, STEPS_A_ROUND = 0.12, 0.5, 4  # Of Rprop.
MOST_CANDIDATES, N_WAVES = 200, 12  # The screen for pairs costs the waves times their square.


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


def relevance_penalties(relevance: Vector) -> Vector:
    """What singling out each term costs in log prior: more, the more terms there are."""
    return np.log(len(relevance) + 1) / 2 * np.log1p(relevance**2)


def revive_pair(
    model: Model, parameters: Parameters, sites: Matrix, duals: Matrix, rng: np.random.Generator
) -> Vector:
    """The relevances after the strongest overlooked pair has leapt, if that raises the score.

    The gradient in a log scale vanishes with the scale, so two inputs that only matter together
    cannot climb.
    """
    covariance, relevance = model.covariance, parameters["relevance"]
    by_input = relevance[covariance.terms]
    idle = np.flatnonzero(covariance.support & (by_input <= SETTINGS.singled_out))
    idle = idle[np.argsort(-by_input[idle], kind="stable")][:MOST_CANDIDATES]
    inputs = covariance.inputs(parameters, model.prepared)
    first = covariance.kernels[0].name
    scales = np.exp(parameters[f"{first}.scale"] + by_input + parameters[f"{first}.exception"])
    output = np.argmax((duals**2).sum(axis=0))
    pair, strength = strongest_pair(inputs[:, idle], inputs * scales, duals[:, output], rng)
    if strength < SETTINGS.pair_strength:
        return relevance

    def score(trial: Vector) -> float:
        penalty = relevance_penalties(trial).sum()
        return model.score(parameters | {"relevance": trial}, sites) - penalty

    chosen = np.isin(np.arange(len(relevance)), covariance.terms[idle[pair]])
    return max((relevance + leap * chosen for leap in (0, 1.5, 3)), key=score)


def strongest_pair(
    candidates: Matrix, coordinates: Matrix, duals: Vector, rng: np.random.Generator
) -> tuple[list[int], float]:
    """The one or two columns whose product best explains `duals`, and a score near 1 for noise.

    The product is also tried times smooth waves of `coordinates`, so that it may interact with
    the inputs that the fit already uses. Costs O(n p^2) for p candidates.
    """
    padded = np.column_stack([np.clip(candidates, -3, 3), np.ones(len(duals))])
    phases = coordinates @ rng.standard_normal((coordinates.shape[1], N_WAVES))
    single = padded.astype(np.float32)
    unit = duals / (np.abs(duals).max() or 1.0)
    found = np.zeros((padded.shape[1],) * 2)
    for wave in np.vstack([np.cos(phases.T), np.sin(phases.T)]):
        found += (single.T @ (single * (wave * unit).astype(np.float32)[:, None])) ** 2
    by_chance = N_WAVES * (padded**2).T @ (padded * unit[:, None]) ** 2
    scores = found / (by_chance + 1e-30)
    scores[-1, -1] = 0
    pair = np.unravel_index(scores.argmax(), scores.shape)
    return sorted({int(i) for i in pair} - {candidates.shape[1]}), float(scores[pair])


def choose_support(model: Model, parameters: Parameters, sites: Matrix) -> Vector:
    """A mask of the inputs to keep.

    Candidates are the k terms of most reach. The best of many idle terms always raises the score,
    so a candidate pays the log of the number of such sets, as in the extended BIC. Terms that are
    singled out, or decisive for the fit, are exempt.
    """
    covariance, relevance = model.covariance, parameters["relevance"]
    terms = covariance.terms
    used = np.bincount(terms, covariance.support) > 0
    reach = np.bincount(terms, covariance.reach(parameters)) / np.bincount(terms)
    ranks = np.argsort(np.argsort(-reach * used, kind="stable"))
    n_used, n_singled = int(used.sum()), int((used & (relevance > SETTINGS.singled_out)).sum())
    n_tuned = 1 + parameters["smooth.directions"].shape[1]
    penalties = SETTINGS.term_penalty * n_tuned + relevance_penalties(np.maximum(relevance, 0))
    # Site parameters only hold near the present fit, so with them the search stays near it too.
    fewest = 0 if model.likelihood.is_exact else n_singled or n_used
    counts = {n_used, n_used - 1, *range(max(fewest, n_singled - 2), n_singled + 5), fewest}
    drops = np.diff(np.log(np.sort(reach[used]) + 1e-300))[::-1]
    counts |= {2 * n_singled + 4, *(1 + np.argsort(-drops)[:2]).tolist()}

    def support(count: int) -> Vector:
        return covariance.support & (ranks < count)[terms]

    scores: dict[int, float] = {}
    n_sure = n_singled
    for count in sorted((k for k in counts if fewest <= k <= n_used), reverse=True):
        trial = replace(model, covariance=replace(covariance, support=support(count)))
        scores[count] = trial.score(parameters, sites) - penalties[used & (ranks < count)].sum()
        if scores[count] < max(scores.values()) - SETTINGS.decisive:
            n_sure = max(n_sure, count + 1)
            break
    n_free = n_used - n_sure
    return support(max(scores, key=lambda k: scores[k] - log(comb(n_free, max(k - n_sure, 0)))))
