"""The time, the weights, identifiers and failed runs, and new rows without the training file."""

import json

import numpy as np
import pandas as pd
import pytest

from srfstudy.analyze.reading.new_rows import read_new_rows
from srfstudy.analyze.reading.table import load_table
from srfstudy.analyze.request import Request, TableError

ROWS = np.arange(40)
CLAIMS = pd.DataFrame(
    {
        "x": ROWS * 7 % 40 + 0.5,
        "day": pd.date_range("2024-01-01", periods=40),
        "years": 0.5 + ROWS % 3,
        "y": ROWS % 13 * 1.0,
    }
)


@pytest.fixture
def load(tmp_path):
    def load(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False, date_format="%d/%m/%Y")
        return load_table(Request(file=str(tmp_path / "t.csv"), target="y", **options))

    return load


def changed(column, row, value):
    return CLAIMS.assign(**{column: CLAIMS[column].mask(row == ROWS + 2, value)})


def test_the_time_stays_an_input_and_the_weights_do_not(load):
    table = load(CLAIMS, time="day", weight="years")
    assert list(table.X) == ["x", "day"]
    assert list(table.time) == list(CLAIMS["day"])
    assert list(table.weights) == list(CLAIMS["years"])
    assert list(load(CLAIMS, time="day", drop=["day"]).time) == list(CLAIMS["day"])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (changed("years", 5, -1), "'years' is -1 in row 5"),
        (changed("years", 5, np.nan), "'years' is missing in row 5"),
        (changed("years", 5, 0), "has no exposure in row 5"),
        (changed("y", 5, -2), "is negative in row 5"),
    ],
)
def test_a_bad_exposure_or_count_is_refused_by_its_row(load, frame, message):
    with pytest.raises(TableError, match=message):
        load(frame, exposure="years")


def test_rows_with_no_weight_or_no_time_are_left_out(load):
    assert 5 not in load(changed("years", 5, 0), weight="years").X.index
    table = load(changed("day", 7, pd.NaT), time="day")
    assert 7 not in table.X.index
    assert "Rows with no 'day' are left out: 1." in table.notes


def test_failed_runs_keep_their_inputs(load):
    runs = changed("y", 5, np.nan).drop(columns="day")
    assert load(runs, sensitivity=True).failed.to_dict("index") == {5: {"x": 21.5, "years": 0.5}}
    assert load(runs).failed.empty
    diverged = load(changed("y", 5, -np.inf).drop(columns="day"), sensitivity=True)
    assert diverged.failed_y.to_dict() == {5: -np.inf}


def test_new_rows_are_read_from_plain_values(load, tmp_path):
    reading = load(CLAIMS, time="day", exposure="years", na=["-9"]).reading
    assert json.loads(json.dumps(reading)) == reading
    new = tmp_path / "new.csv"
    new.write_text("years;day;x\n2,5;01/02/2025;-9\n")
    rows = read_new_rows(new, reading, decimal=",", sheet=None)
    assert np.isnan(rows.X.loc[2, "x"])
    assert (rows.time[2], rows.weights[2]) == (pd.Timestamp("2025-02-01"), 2.5)
    new.write_text("day,x\n01/02/2025,1\n")
    assert read_new_rows(new, reading).weights is None


def test_a_notebook_may_lack_an_option_or_give_one_value_for_a_list():
    assert Request.from_names({"na": "-999", "drop": ""}) == Request(na=["-999"])
