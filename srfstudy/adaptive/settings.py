"""Adaptive SRF's tuning constants. One set serves every table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """Steps of Adam at a learning `rate`, each on a batch of `rows` sites."""

    steps: int
    rows: int
    rate: float


@dataclass(frozen=True)
class Settings:
    """Each constant, with its reason. Scales are natural logs, and scores are log likelihoods."""

    # Reading the table
    most_levels: int = 300  # Rarer labels share an indicator, which bounds the design's width.
    scaling_rows: int = 10_000  # Enough for a column's 2% quantiles.
    flag_unit: float = 0.5  # A rare flag's standard score would dwarf every other distance.
    n_fillings: int = 8  # Enough to average over a gap that the fit never saw.
    smooth_knots: int = 12  # More would put wiggles into a smooth response.
    pieces: int = 16  # A threshold is placed to within a sixteenth of the rows.

    # Priors
    scale_deviation: float = 2.0  # Lengths may span a factor of 50 either way.
    amplitude_deviation: float = 3.0  # A kernel may all but vanish.
    exception_deviation: float = 1.0  # An input may matter more to one kernel than to another.
    stretch_deviation: float = 0.75  # Wider overfits labels; narrower misses thresholds.
    caution: float = 50.0  # Priors by input tighten by this for each leading term to a site.
    probit_width: float = 0.37  # So that unit amplitudes make classes nearly separable.
    least_label_noise: float = 0.1  # Or regions of one class would drive the noise to zero.
    least_noise: float = 1e-10  # Over the signal's variance: float64 must factorise the sum.

    # Kernels
    most_directions: int = 4  # Further ones fit noise on a small table.
    rows_a_weight: int = 10  # A learnt direction needs this many sites for each of its weights.
    most_principal_axes: int = 20  # Spectra need about this many.
    whitening: float = 0.7  # Full whitening would let rounding in the last axes dominate.

    # Search. A step costs the cube of its rows, so most are taken on small batches.
    smooth_sites: int = 1500
    screen: Stage = Stage(24, 300, 0.35)
    shape: Stage = Stage(24, 400, 0.25)
    mondrian_sites: int = 4000
    mondrian: tuple[Stage, ...] = (Stage(20, 300, 0.3), Stage(16, 1000, 0.25))
    noise_sites: int = 1000
    brief: Stage = Stage(16, 300, 0.35)
    rows_a_group: int = 8  # A batch needs many groups, and several rows of each.
    fair_share: float = 0.4  # Of a sample, split evenly, so that a rare class is in it.
    leading_gap: float = 2.5  # An input leads if its relevance is within this of the largest.
    strides: tuple[float, float] = (0.12, 0.5)  # Rprop's first and longest.
    flat_slope: float = 0.05  # Below it a slope's sign is not worth a full stride.
    steps_a_round: int = 4
    most_rounds: int = 9  # Only nearly noise-free data take them all.
    worthwhile_gain: float = 1.0  # A round that adds less to the log posterior is the last.
    single_condition: float = 2e5  # Up to this condition number float32 is exact enough,
    single_sites: int = 150  # and from this many sites on it is faster.

    # Selection
    singled_out: float = 1.0  # A relevance above this has paid for its choice, in the prior.
    rent: float = 0.2  # About what tuning an idle input's relevance adds to the score.
    most_rent: float = 0.5  # For each site: the most that all idle inputs together can add.
    hopeless: float = 25.0  # So far below the best score, no smaller set will recover.
    pair_candidates: int = 200  # The screen costs their square.
    pair_waves: int = 12
    pair_strength: float = 8.0  # Noise scores about 1, and seldom this much in 20,000 pairs.
    pair_leaps: tuple[float, ...] = (0.0, 1.5, 3.0)

    # Solver
    damping: float = 0.6  # All site parameters move at once, and full steps would overshoot.
    sweeps: int = 4  # Leaves under 3% of the way at that damping.
    quadrature_rounds: int = 3  # Each narrows the grid up to tenfold, for large counts.
    sweep_thinning: int = 4  # Site parameters need only a rough posterior, on a smaller basis.
    n_folds: int = 4  # Each holds a square matrix of the basis.

    # Calibration. The hyperparameters saw the held-out sites, so those are trusted only in part.
    shrink: float = 2.0
    stack_temper: float = 3.0  # Near equal weights beat the best-looking ones on new rows.
    most_folded: int = 2000
    fold_work: int = 800
    isotropic_gain: float = 1.0
    least_isotropic: float = 0.25
    slope_deviation: float = 0.5
    most_folded_classes: int = 400
    disagreement: float = 3.0  # In held-out RMSEs. Beyond it, one process is extrapolating.
    empirical_rows: int = 100  # With so many residuals, their quantiles and Student's weigh alike.
    noise_charge: float = 2.0  # What uneven noise must gain, as by Akaike for two parameters.

    most_leading: int = 12


SETTINGS = Settings()
