import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srfstudy._numerics.folds import assign_folds, held_out_masks
from srfstudy._numerics.rows import originals, units_of


@given(st.integers(6, 40), st.integers(1, 9), st.integers(0, 99))
def test_equal_rows_share_a_fold_however_many_repeat(n_settings, n_copies, seed):
    rng = np.random.default_rng(seed)
    setting = rng.permutation(np.repeat(np.arange(n_settings), n_copies))
    X, y = rng.standard_normal((n_settings, 3))[setting], rng.standard_normal(len(setting))
    for folds in assign_folds(X, y, rng), held_out_masks(X, y, rng).argmax(axis=0):
        assert len(set(zip(setting, folds, strict=True))) == n_settings
        assert np.ptp(np.bincount(folds, minlength=5)) <= n_copies


def test_equality_is_exact_in_arrays_and_frames():
    X = np.array([[1e20, 1], [1e20, 2], [0.0, np.nan], [-0.0, -np.nan], [1e20, 1]])
    assert list(units_of(X)) == list(units_of(pd.DataFrame(X))) == [0, 1, 2, 2, 0]


def test_groups_and_copies_chain_together():
    X = pd.DataFrame({"site": list("aabcde")})
    assert list(units_of(X, ["p", "q", "q", None, None, 7])) == [0, 0, 0, 1, 2, 3]


def test_a_rare_class_reaches_every_fold():
    y = np.arange(100) % 20 == 0
    folds = assign_folds(np.arange(100)[:, None], y, np.random.default_rng(0))
    assert sorted(folds[y]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("groups", "words"), [([1, 2], "groups has shape"), ([1] * 4, "held out")])
def test_impossible_folds_are_refused(groups, words):
    with pytest.raises(ValueError, match=words):
        assign_folds(np.eye(4), np.arange(4), np.random.default_rng(0), groups)


@given(st.integers(1, 4), st.integers(0, 99))
def test_pasted_rows_are_copies_and_tied_replicates_are_not(n_copies, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    assert list(originals(np.tile(X, (n_copies, 1)), np.tile(y, n_copies))) == list(range(30))
    doses, cured = np.repeat([[1.0], [2.0]], 15, axis=0), rng.permutation(30) < 13
    assert len(originals(doses, cured.astype(float))) == 30
