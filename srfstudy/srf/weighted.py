"""Weighted SRF: the paper's curves, along directions whose law is learnt from the fit's gradients.

1. Set a fifth of the rows aside.
2. Learn four laws of directions, in `rounds`: additive, sparse, rotated, and focused, which is
   sparse and rotated at once.
3. Grow a block of curves from each law, in `stages`, while the error on that fifth falls.
4. Weigh each block's curves on all the rows, and blend the blocks by their errors on that fifth.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from srfstudy._numerics.arguments import check_choice, check_count
from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import held_out_masks
from srfstudy._numerics.targets import level_and_unit
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.srf.blocks import Block, predict_blocks
from srfstudy.srf.far_values import believed, for_new_rows, truncated, tuning_folds
from srfstudy.srf.holdout import Holdout, draw_split
from srfstudy.srf.laws import Law
from srfstudy.srf.regressor import SRFRegressor
from srfstudy.srf.rounds import KINDS, Chains, best_of, most_rounds, ranked_laws, run_rounds
from srfstudy.srf.single_index import SingleIndex, fit_single_index, fit_validated_index
from srfstudy.srf.smoothers import SMOOTHERS, Smoother, continued, damped_local_linear
from srfstudy.srf.stages import AUTO_SIZES, Settings, Stage, even_parts, grow_block, reweigh
from srfstudy.srf.trials import foresee, trends_go_on
from srfstudy.srf.tuning import Search
from srfstudy.srf.two_layer import Layers

# A block's share goes as its error to the minus this power. Bates and Granger (1969) take 1, for
# independent errors; the blocks share their noise, so a small gap says more.
BLEND_POWER = 4
LEAST_LINK_ROWS = 100  # Held-out rows. Fewer leave a link's tails to chance.


class WeightedSRFRegressor(SRFRegressor):
    """SRF along directions that favour the inputs, and the mixes of inputs, that matter.

    This is our join of the two sources. "Weighting Inputs by Sensitivity in Random Feature
    Expansions" draws random features by a fit's own sensitivity. Here the gradients of small SRF
    fits set four laws of directions. Each law gives a block of the paper's curves, and held-out
    rows blend the blocks.

    Parameters
    ----------
    layers : {1, 2}, default=2
        1 is one block, from the law whose round was best. 2 blends `n_blocks` blocks, and
        applies a link if that clearly helps.
    n_directions : int or "auto", default="auto"
        The number of directions in all blocks together. With ``"auto"`` each block grows from 400
        to at most 3,600, while its held-out error falls.
    n_blocks : int, default=4
        The number of blocks, at most 1,000 with ``n_directions="auto"``. They take the four laws in
        turn, the most promising first.
    smoother : {"kernel", "kernel_cv", "knn", "statsmodels"}, default="kernel"
        What learns the blocks' curves; see `SRFRegressor`. The rounds always use ``"kernel"``.
    bandwidth : float or "auto", default="auto"
        In standard deviations of the projection, at least 0.01. With ``"auto"`` held-out rows
        choose it for a block's first curves, and later ones are narrower.
    ridge : float or "auto", default="auto"
        A block of N directions has the penalty ``N * ridge / p * |alpha|^2`` beside the mean
        squared error. With ``"auto"`` held-out rows choose it for each block.
    scaling : {"standard", "minmax", "none"} or None, default="standard"
        How the columns are scaled before the first round.
    random_state : int, RandomState or None, default=None
        Seeds the directions and the rows set aside.
    stacking : {"auto", "cross_fitted", "in_sample"}, default="auto"
        What sets the blocks' weights. ``"auto"``: their errors on the rows set aside.
        ``"cross_fitted"``: SRF-II's projection pursuit on those rows. ``"in_sample"``: the same on
        the training rows, as in the paper. With fewer than 100 rows set aside, the first two both
        weigh by the errors, and learn no link.
    verbose : bool, default=False
        Show a progress bar.
    fit_intercept : bool, default=True
        Give each block a free intercept, so that a large `ridge` predicts the mean.
    n_rounds : int or "auto", default="auto"
        The rounds after the dense one; with 0 the directions are dense. ``"auto"`` allows three
        for each doubling of the inputs, but at least four, and ends a chain of rounds that has
        stopped gaining.
    extrapolation : {"auto", "linear", "constant"}, default="auto"
        Beyond the training range a curve goes on as a line, or keeps its last value. ``"auto"``
        takes the one that better predicts the outermost tenth of the rows from the others.
    without : sequence of str, default=()
        Parts to leave out, for an ablation: the laws ``"sparse"``, ``"focused"``, ``"rotated"`` and
        ``"additive"``, or ``"backfitting"``. The additive law needs the sparse one.

    Attributes
    ----------
    n_directions_ : int
        The number of directions that the model holds.
    directions_ : ndarray of shape (n_directions, n_features)
        The directions theta, on the scaled inputs. `principal_directions` sums them up.
    weights_ : ndarray of shape (n_directions,)
        The ridge coefficients alpha.
    direction_blocks_ : ndarray of shape (n_directions,)
        Each direction's block.
    block_laws_ : list of str
        Each block's law: ``"additive"``, ``"sparse"``, ``"rotated"`` or ``"focused"``, or
        ``"dense"`` if no round of that kind did better.
    block_weights_ : ndarray of shape (n_blocks,)
        The unit-norm weights beta.
    round_errors_ : ndarray of shape (n_rounds + 1,)
        The least held-out mean squared error of each round's fits. Those rows also chose the
        ridge, so it ranks the rounds and is no estimate of the final error. A round that no chain
        ran has no entry, here or in `round_weights_`.
    round_weights_ : ndarray of shape (n_rounds + 1, n_features)
        The inputs' weights in the law of that fit. Round 0 is dense, with weights of 1, and round
        1 is sparse with equal weights. In a sparse law a weight is the chance that a direction
        holds the input. In a rotated law it is the input's variance over the largest.
    best_round_ : int
        The position of the least of `round_errors_`. That round's law drew the first block.
    input_weights_ : ndarray of shape (n_features,)
        That round's weights. They are no test: to learn which inputs matter, use `select_inputs`.
    extrapolation_ : {"linear", "constant"}
        What the curves do beyond the training range.
    bandwidth_, ridge_ : float
        The settings of the best block's last stage.
    search_ : Search or None
        That block's stages, a row each: their ``bandwidths``, the ``ridges`` tried and the
        held-out ``errors``. None if both settings were given.

    Examples
    --------
    >>> from srfstudy.datasets import simulate
    >>> X, y = simulate("c", 400, n_inputs=100, random_state=0)
    >>> model = WeightedSRFRegressor(random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.95
    True
    """

    # Close rounds can change places. See `srfstudy.study.magnifies_rounding` for what this marks.
    magnifies_rounding = True

    def __init__(
        self,
        layers: int = 2,
        n_directions: int | str = "auto",
        n_blocks: int = 4,
        smoother: str = "kernel",
        bandwidth: float | str = "auto",
        ridge: float | str = "auto",
        scaling: str | None = "standard",
        random_state: Any = None,
        *,
        stacking: str = "auto",
        verbose: bool = False,
        fit_intercept: bool = True,
        n_rounds: int | str = "auto",
        extrapolation: str = "auto",
        without: Sequence[str] = (),
    ) -> None:
        super().__init__(
            layers,
            n_directions,
            n_blocks,
            smoother,
            bandwidth,
            ridge,
            scaling,
            random_state,
            stacking=stacking,
            verbose=verbose,
            fit_intercept=fit_intercept,
        )
        self.n_rounds = n_rounds
        self.extrapolation = extrapolation
        self.without = without

    @one_blas_thread()
    def principal_directions(self, X: ArrayLike) -> pd.DataFrame:
        """Find the mixes of inputs along which the fit changes most.

        They are the eigenvectors of the gradients' outer product, taken before the link.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows at which to take the gradients, such as the training rows.

        Returns
        -------
        DataFrame of shape (min(n_samples, n_features), n_features)
            A unit direction a row, on the scaled inputs, with its largest entry positive. The
            index, ``share``, is the part of the squared gradient that lies along it, largest first.
        """
        scaled = self._scale(self._checked(X)).astype(np.float32)
        pairs = zip(self.block_weights_, self._blocks, strict=True)
        gradients = sum(weight * block.gradients(scaled) for weight, block in pairs)
        _, lengths, axes = np.linalg.svd(gradients, full_matrices=False)
        largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
        shares = pd.Index(lengths**2 / (np.sum(lengths**2) or 1), name="share")
        names = getattr(self, "feature_names_in_", None)
        return pd.DataFrame(axes * np.sign(largest), index=shares, columns=names)

    def _fit_model(self, X: Matrix, y: Vector, rng: np.random.Generator) -> Layers:
        split = draw_split(X, y, rng)
        n_rounds = most_rounds(X.shape[1]) if self.n_rounds == "auto" else int(self.n_rounds)
        sizes = self._block_sizes()

        with tqdm(total=n_rounds + 2 * len(sizes), unit=" steps", disable=not self.verbose) as bar:
            chains = self._learn_laws(split.rows(X, truncated(y)), n_rounds, rng, bar)
            ranked = [each for each in ranked_laws(chains) if each[0] not in self.without]
            names, laws = zip(*islice(cycle(ranked), len(sizes)), strict=True)
            self.block_laws_ = list(names)

            # The rounds saw far targets pulled in. Now a law exists by which to check them.
            y = believed(y, partial(foresee, laws[0], X, y, split, rng))
            rows = split.rows(X, y)
            self.extrapolation_ = self._choose_extrapolation(laws[0], rows, rng)
            settings = self._settings()

            grown = []
            for law, size in zip(laws, sizes, strict=True):
                grown.append(grow_block(law, size, rows, settings, rng))
                bar.update()
            self._record_stages(min(grown, key=lambda stages: stages[-1].error))

            last_stages = [stages[-1] for stages in grown]
            blocks = []
            for stage in last_stages:
                blocks.append(reweigh(stage, X, y, settings))
                bar.update()

        if self.extrapolation_ == "linear":
            self._scale = for_new_rows(self._scale)
        if self.layers == 1:
            return blocks, None
        if self.stacking == "in_sample":
            return blocks, _in_sample_term(blocks, X, y, rng)
        return blocks, _blend(last_stages, rows, rng, by_errors=self.stacking == "auto")

    def _learn_laws(
        self, rows: Holdout, n_rounds: int, rng: np.random.Generator, bar: tqdm
    ) -> Chains:
        """Run the rounds, and record each one's best fit."""
        # Gradients are float32, which cannot hold every unit of y.
        level, unit = level_and_unit(rows.y)
        standard = Holdout(rows.X, (rows.y - level) / unit, rows.X_out, (rows.y_out - level) / unit)
        chains = run_rounds(
            standard,
            n_rounds,
            rng,
            kinds=[kind for kind in KINDS if kind not in self.without],
            stop_early=self.n_rounds == "auto",
            advance=bar.update,
        )

        fits = [each for chain in chains.values() for each in chain]
        numbers = sorted({each.number for each in fits})
        best = [best_of([each for each in fits if each.number == k]) for k in numbers]
        self.round_errors_ = unit**2 * np.array([each.error for each in best])
        self.round_weights_ = np.array([each.law.weights for each in best])
        self.best_round_ = int(self.round_errors_.argmin())
        self.input_weights_ = self.round_weights_[self.best_round_]
        return chains

    def _choose_extrapolation(self, law: Law, rows: Holdout, rng: np.random.Generator) -> str:
        if self.extrapolation != "auto":
            return self.extrapolation
        X = np.vstack([rows.X, rows.X_out])
        y = np.concatenate([rows.y, rows.y_out])
        return "linear" if trends_go_on(law, X, y, rng) else "constant"

    def _record_stages(self, stages: list[Stage]) -> None:
        self.bandwidth_ = stages[-1].bandwidth
        self.ridge_ = stages[-1].ridge
        self.search_ = None
        if "auto" in (self.bandwidth, self.ridge):
            errors = np.array([stage.errors for stage in stages])
            self.search_ = Search(
                bandwidths=np.array([stage.bandwidth for stage in stages]),
                ridges=np.array([stage.ridges for stage in stages]),
                fold_errors=errors[None],
                errors=errors,
            )

    def _block_sizes(self) -> Sequence[int | None]:
        n_blocks = self.n_blocks if self.layers == 2 else 1
        if self.n_directions == "auto":
            return [None] * n_blocks
        return even_parts(int(self.n_directions), n_blocks)

    def _most_directions(self) -> int:
        return sum(size or sum(AUTO_SIZES) for size in self._block_sizes())

    def _settings(self) -> Settings:
        smoother = SMOOTHERS[self.smoother]
        residual_smoother = damped_local_linear if self.smoother == "kernel" else smoother
        backfitting = "backfitting" not in self.without
        return Settings(
            smoother=self._adapted(smoother),
            bandwidth=None if self.bandwidth == "auto" else float(self.bandwidth),
            ridge=None if self.ridge == "auto" else float(self.ridge),
            fit_intercept=self.fit_intercept,
            residual_smoother=self._adapted(residual_smoother) if backfitting else None,
        )

    def _adapted(self, smoother: Smoother) -> Smoother:
        """The smoother under this model's intercept and extrapolation."""
        smoother = super()._adapted(smoother)
        if self.extrapolation_ == "linear":
            smoother = partial(continued, smoother)
        return smoother

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.n_rounds != "auto":
            check_count("n_rounds", self.n_rounds, least=0)
        check_choice("extrapolation", self.extrapolation, ["auto", "linear", "constant"])
        for part in self.without:
            check_choice("Each entry of without", part, [*KINDS, "additive", "backfitting"])
        if set(KINDS) <= set(self.without):
            raise ValueError("without leaves no law. For dense directions, give n_rounds=0.")


def _blend(
    stages: list[Stage], rows: Holdout, rng: np.random.Generator, *, by_errors: bool
) -> SingleIndex:
    """The second layer, from the blocks' predictions of the rows set aside."""
    errors = np.array([stage.error for stage in stages]) + np.finfo(float).tiny
    shares = (errors.min() / errors) ** BLEND_POWER
    beta = shares / np.linalg.norm(shares)
    if len(rows.y_out) < LEAST_LINK_ROWS:
        return SingleIndex(beta)
    unseen = predict_blocks([stage.block for stage in stages], rows.X_out)
    folds = held_out_masks(rows.X_out, rows.y_out, rng)
    return fit_validated_index(unseen, rows.y_out, folds, beta if by_errors else None)


def _in_sample_term(
    blocks: list[Block], X: Matrix, y: Vector, rng: np.random.Generator
) -> SingleIndex:
    return fit_single_index(predict_blocks(blocks, X), y, tuning_folds(X, y, rng))
