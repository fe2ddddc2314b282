"""Adaptive SRF's tuning constants, which serve every table; and the form of its priors."""

from dataclasses import dataclass
from typing import Any

from srfstudy._numerics.arrays import Matrix


@dataclass(frozen=True)
class Stage:
    """Steps of Adam at a learning `rate`, each on a batch of `rows` sites."""

    steps: int
    rows: int
    rate: float


@dataclass(frozen=True)
class Settings:
    """Each constant, with its reason. Scales are natural logs, and scores are log likelihoods."""

    # The model
    most_levels: int = 300  # Rarer labels share an indicator, which bounds the design's width.
    flag_unit: float = 0.5  # A rare flag's standard score would dwarf every other distance.
    n_fillings: int = 8  # Enough to average over a gap that the fit never saw.
    smooth_knots: int = 12  # More would put wiggles into a smooth response.
    pieces: int = 16  # A threshold is placed to within a sixteenth of the rows.
    probit_width: float = 0.37  # So that unit amplitudes make classes nearly separable.
    least_label_noise: float = 0.1  # Or regions of one class would drive the noise to zero.
    least_noise: float = 1e-10  # Over the signal's variance: float64 must factorise the sum.
    most_directions: int = 4  # Further ones fit noise on a small table.
    rows_a_weight: int = 10  # A learnt direction needs this many sites for each of its weights.
    most_principal_axes: int = 20  # Spectra need about this many.
    whitening: float = 0.7  # Full whitening would let rounding in the last axes dominate.

    # Search. A step costs the cube of its rows, so most are taken on small batches.
    exact_sites: int = 1500  # The most in a step on all of a sample,
    sampled_sites: int = 4000  # and the most that batches and scalings are drawn from.
    brief: Stage = Stage(16, 300, 0.35)
    screen: Stage = Stage(24, 300, 0.35)
    shape: Stage = Stage(24, 400, 0.25)
    mondrian: tuple[Stage, ...] = (Stage(20, 300, 0.3), Stage(16, 1000, 0.25))
    rows_a_group: int = 8  # A batch needs many groups, and several rows of each.
    fair_share: float = 0.4  # Of a sample, split evenly, so that a rare class is in it.
    leading_gap: float = 2.5  # An input leads if its relevance is within this of the largest,
    most_leading: int = 12  # or if pruning has left no more than this many.
    regularisation: float = 50.0  # Priors by input tighten by this for each leading term a site.
    most_rounds: int = 9  # Only nearly noise-free data take them all.
    damping: float = 0.6  # All site parameters move at once, and full steps would overshoot.
    sweeps: int = 4  # Leaves under 3% of the way at that damping.

    # Selection
    singled_out: float = 1.0  # A relevance above this has paid for its choice, in the prior.
    term_penalty: float = 0.2  # About what an idle input's relevance, or a weight, adds to a score.
    decisive: float = 25.0  # So far below the best score, no smaller set will recover.
    pair_strength: float = 8.0  # Noise scores about 1, and seldom this much in 20,000 pairs.

    # Calibration
    folded_sites: int = 800  # Over the number of sites, that of folds: a large table needs few.
    evidence: float = 2.0  # What an optional part must gain, as by Akaike for two parameters.
    stack_temper: float = 2.0  # Near equal weights beat the best-looking ones on new rows.
    leading_weight: float = 0.8  # Where the members are about as good, none gets so much.
    disagreement: float = 3.0  # In held-out RMSEs. Beyond it, one member is extrapolating.
    empirical_rows: int = 100  # With so many residuals, their quantiles and Student's weigh alike.


SETTINGS = Settings()


Parameters = dict[str, Any]  # Arrays, some of them without dimensions.


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians on an array of hyperparameters. The search starts at their centre.

    The search's steps are `pace` times those of a log scale. With `by_input` the first axis counts
    the inputs, and only the rows of leading inputs move.
    """

    centre: Matrix | float
    deviation: Matrix | float
    pace: float = 1.0
    by_input: bool = False


def prefixed(prefix: str, items: dict) -> dict:
    """`items` under the names ``prefix.name``."""
    return {f"{prefix}.{name}": item for name, item in items.items()}


def part(prefix: str, parameters: Parameters) -> Parameters:
    """The inverse of `prefixed`, for the names that have the prefix."""
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in parameters.items() if name.startswith(start)}
