"""Both layers at many ridges, from one pass of the smoother."""

import numpy as np
from sklearn.base import clone

from srfstudy._numerics.arguments import seed_of
from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import held_out_masks
from srfstudy._numerics.ridge import dual_ridge, primal_ridge
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.single_index import fit_single_index
from srfstudy.srf.two_layer import TwoLayerRegressor


def predict_along_ridges(
    model: TwoLayerRegressor, X: Matrix, y: Vector, X_new: Matrix, ridges: Vector
) -> Matrix:
    """What `model` would predict with one and two layers, shape (2, n_ridges, n_new).

    The model's bandwidth must be a number, and the second layer is trained in-sample. All
    features are held at once, so this is for small tables.
    """
    model = clone(model).set_params(layers=2)
    inputs, target = model._prepare(X, y)
    rng = np.random.default_rng(seed_of(model.random_state))
    directions = draw_directions(model._most_directions(), inputs.shape[1], rng)
    held_out = held_out_masks(inputs, target, rng)
    smoother, _, (bandwidth,) = model._feature_rule()
    projections = directions @ inputs.T
    curves = smoother(projections, target, bandwidth)
    seen = curves(projections)
    new = curves(directions @ model._scale(X_new).T.astype(np.float32))
    (n, p), options = inputs.shape, {"fit_intercept": model.fit_intercept}

    def first_layer(F: Matrix, F_new: Matrix) -> tuple[Matrix, Matrix]:
        penalties = n * len(F) * ridges / p
        if n <= len(F):
            coef, intercepts = dual_ridge(lambda: [F], target, penalties, **options)
        else:
            coef, intercepts = primal_ridge([(slice(n), F)], len(F), target, penalties, **options)
        return (F.T @ coef + intercepts).T, (F_new.T @ coef + intercepts).T

    blocks = map(first_layer, *(np.array_split(F, model.n_blocks) for F in (seen, new)))
    stacks, new_stacks = (np.stack(part, axis=-1) for part in zip(*blocks, strict=True))
    second = [
        fit_single_index(stack, target, held_out).predict(new_stack)
        for stack, new_stack in zip(stacks, new_stacks, strict=True)
    ]
    return model._level + np.array([first_layer(seen, new)[1], second])
