"""Files as other programs write them."""

import csv
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from srfstudy.analyze.reading.new_rows import read_frame, read_new_rows
from srfstudy.analyze.reading.table import load_table
from srfstudy.analyze.request import Request, TableError

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.uniform(1, 9, 60).round(3), "z": RNG.normal(size=60).round(2)})
TABLE["y"] = (3 * TABLE["x"] + RNG.normal(size=60)).round(2)


def load(path, **options):
    return load_table(Request(file=str(path), target="y", **options))


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="t.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def rewritten(path, change):
    """The workbook with `change` applied to the text of each of its parts."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, change(text))
    return path


@pytest.mark.parametrize("closing_row", [11, 40])
def test_stray_quotes_lose_no_rows(saved, closing_row):
    finish = ["plain", "coated", "raw"] * 20
    finish[10], finish[closing_row] = '"rush', 'pipe 3"'
    lines = map("{}\t{}\t{}\n".format, TABLE["x"], finish, TABLE["y"])
    with pytest.raises(TableError, match="a quote in row 12"):
        load(saved("x\tfinish\ty\n" + "".join(lines), "t.tsv"))


def test_a_cell_may_hold_line_breaks(saved):
    table = load(saved(TABLE.assign(address=["1 High St,\nLeeds", "Mill Lane\nYork"] * 30)))
    assert list(table.X["address"][:2]) == ["1 High St, Leeds", "Mill Lane York"]


def test_a_row_may_be_longer_than_the_csv_modules_limit_on_a_cell(saved):
    csv.field_size_limit(131_072)  # Its default.
    table = load(saved(TABLE[:15].assign(a="a" * 70_000, b="b" * 70_000)))
    assert list(table.y) == list(TABLE["y"][:15])


@pytest.mark.parametrize("letter", "DEH")
def test_codes_with_a_letter_between_digits_are_labels(saved, letter):
    codes = [f"{year}{letter}{half}" for year in (2019, 2020, 2021) for half in (1, 2)] * 10
    assert list(load(saved(TABLE.assign(batch=codes))).X["batch"]) == codes


def test_a_table_of_labels_alone_is_read(saved):
    trial = pd.DataFrame({"arm": ["control", "treated"] * 30, "y": ["cured", "ill", "ill"] * 20})
    table = load(saved(trial))
    assert table.X.assign(y=table.y).to_numpy().tolist() == trial.to_numpy().tolist()


@pytest.mark.parametrize("name", ["vehicles_per_day", "day_count", "SalesToDate"])
def test_a_count_with_a_word_of_time_in_its_name_is_a_number(saved, name):
    counts = 21_000 + 67 * np.arange(60)
    assert list(load(saved(TABLE.assign(**{name: counts}))).X[name]) == list(counts)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("names", ["xzy", "yzx"])
def test_a_header_from_savetxt_is_read(tmp_path, delimiter, names):
    header = "Run of 3 May\n" + delimiter.join(names)
    np.savetxt(tmp_path / "t.dat", TABLE[list(names)], delimiter=delimiter, header=header)
    table = load(tmp_path / "t.dat")
    np.testing.assert_array_equal(table.X.assign(y=table.y)[list(TABLE)], TABLE)


@pytest.mark.parametrize("step", ["M", "D"])
def test_periods_in_parquet_are_dates(tmp_path, step):
    periods = pd.period_range("2020-01", periods=60, freq=step)
    TABLE.assign(when=periods).to_parquet(path := tmp_path / "t.parquet")
    assert list(load(path).X["when"]) == list(periods.start_time)


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(1961, 2021, name="year"), pd.date_range("2024", periods=60)]
)
def test_an_index_of_times_in_parquet_is_a_column(tmp_path, index):
    TABLE.set_axis(index).to_parquet(path := tmp_path / "t.parquet")
    table = load(path)
    assert list(table.time) == list(index)
    assert list(read_frame(TABLE.set_axis(index), table.reading).time) == list(index)


def test_the_last_date_of_all_is_a_gap_and_a_far_year_is_refused(saved):
    days = list(pd.date_range("2024-01-01", periods=59).strftime("%Y-%m-%d"))
    table = load(saved(TABLE.assign(ends=[*days, "9999-12-31"])), keep="ends")
    assert table.X["ends"].isna().tolist() == [False] * 59 + [True]
    with pytest.raises(TableError, match="'3024-01-01' in row 61"):
        load(saved(TABLE.assign(ends=[*days, "3024-01-01"])))


@pytest.mark.parametrize(
    ("name", "years", "new_year"),
    [
        ("birth_date", [1945, 1950, 1961], 1931),
        ("DOB", [1940, 1975, 2005], 1950),
        ("joined", [1955, 1980, 2001], 1950),
        ("matures", [2020, 2035, 2055], 2060),
    ],
)
def test_two_digit_years_fall_in_the_right_century(saved, name, years, new_year):
    table = load(saved(TABLE.assign(**{name: [f"13/3/{year % 100:02}" for year in years] * 20})))
    assert list(table.X[name].dt.year[:3]) == years
    new = saved(f"x,z,{name}\n1,1,1/3/{new_year % 100}\n", "new.csv")
    assert read_new_rows(new, table.reading).X[name].item() == pd.Timestamp(new_year, 3, 1)


@pytest.mark.parametrize("value", ["<v />", "<v>0</v>"])
def test_formulas_with_no_saved_value_are_refused(tmp_path, value):
    path = tmp_path / "t.xlsx"
    TABLE.assign(double=[f"=A{row}*2" for row in range(2, 62)]).to_excel(path, index=False)
    rewritten(path, lambda text: re.sub("<v ?/>|<v></v>", value, text))
    with pytest.raises(TableError, match=r"formula.* 'double' .* Open the workbook"):
        load(path)
    assert list(load(path, drop="double").X) == ["x", "z"]
    rewritten(path, lambda text: text.replace(value, "<v>4</v>", 1).replace("<v />", "<v>0</v>"))
    assert load(path).X["double"].sum() == 4


def test_a_1904_workbook_counts_its_days_from_1904(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["date", "shown", "y"])
    for i in range(20):
        book.active.append([43830 + i, pd.Timestamp(2024, 1, 1 + i), i % 7])
    book.save(path := tmp_path / "t.xlsx")
    X = load(path).X
    assert list(X["date"]) == list(X["shown"]) == list(pd.date_range("2024", periods=20))


def test_a_strict_open_xml_workbook_is_read(tmp_path):
    def strict(text):
        for part in ("spreadsheetml/2006/main", "officeDocument/2006/relationships"):
            new = "purl.oclc.org/ooxml/" + part.replace("2006/", "")
            text = text.replace(f"schemas.openxmlformats.org/{part}", new)
        return text

    days = pd.date_range("2024", periods=60)
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as writer:
        writer.book.iso_dates = True
        TABLE.assign(day=days).to_excel(writer, index=False)
    table = load(rewritten(path, strict))
    assert (list(table.y), list(table.X["day"])) == (list(TABLE["y"]), list(days))


def test_subtotals_among_the_rows_are_refused_but_a_label_total_is_data(saved):
    rows = TABLE.assign(part=["left", "total knee", "right"] * 20)
    assert len(load(saved(rows)).X) == 60
    assert len(load(saved(TABLE.assign(part=["a", "b", "total"] * 20, k=range(1, 61)))).X) == 60
    rows["part"] = ["north"] * 30 + ["south"] * 30
    subtotal = pd.DataFrame({"part": ["north total"], "y": [rows["y"][:30].sum()]})
    with pytest.raises(TableError, match="row 32 looks like a row of totals"):
        load(saved(pd.concat([rows[:30], subtotal, rows[30:]])))


def test_an_empty_column_of_new_rows_is_named(saved):
    rows = read_new_rows(saved(TABLE.assign(x=np.nan), "new.csv"), load(saved(TABLE)).reading)
    assert "In 'x', 60 of 60 cells are empty" in rows.notes[0]


@pytest.mark.parametrize("text", ["x;z\n1,234;1\n2,500;2\n", 'x,z\n"1,234",1\n'])
def test_a_comma_that_the_training_rows_do_not_explain_is_refused(saved, text):
    reading = load(saved(TABLE)).reading
    with pytest.raises(TableError, match="--decimal"):
        read_new_rows(saved(text, "new.csv"), reading)
    assert read_new_rows(saved(text, "new.csv"), reading, decimal=",").X["x"].iloc[0] == 1.234


def test_every_row_of_a_frame_is_data(saved):
    reading = load(saved(TABLE.assign(kind=["a", "b"] * 30))).reading
    frame = pd.DataFrame({"kind": ["a", None, "Total"], "x": [1, None, "2"], "z": [0, None, 0]})
    assert list(read_frame(frame, reading).X["x"].fillna(-1)) == [1, -1, 2]
