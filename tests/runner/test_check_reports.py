"""CI's check of the rendered reports, on a sound run and on planted faults."""

import json
import runpy
import sys
from itertools import product
from pathlib import Path

import pytest

CHECK = runpy.run_path(Path(__file__).parents[2] / ".ci" / "check_reports.py")
TABLE = '<figure class="table"><table><tr><td>1</td></tr></table></figure>'
FIGURE = '<img alt="Error by the rows" src="data:image/png;base64,iVBORw">'


@pytest.fixture
def out(study):
    study.add("01_a", "run.table(t, 'T')\nrun.figure(f, 'F')")
    files = {
        "a.html": f"<main>{TABLE}{FIGURE}</main>",
        "index.html": '<ul class="findings"><li></li></ul><a href="a.html"></a>',
        "manifest.json": json.dumps(
            {"notebooks": {"a": {"not_run": {"wine": ""}}}, "failures": {}}
        ),
    }
    for name, (column, required) in CHECK["REQUIRED_PROBLEMS"].items():
        rows = [f"{p},{method},1.5\n" for p, method in product(required, CHECK["PAPER_METHODS"])]
        files[f"results/{name}.csv"] = f"{column},method,mse\n" + "".join(rows)
    (study.out / "results").mkdir(parents=True)
    for name, text in files.items():
        (study.out / name).write_text(text)
    return study.out


def test_a_sound_run_passes(out):
    assert list(CHECK["problems"](out)) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("a.html", TABLE, "", "0 of 1 tables"),
        ("a.html", FIGURE, "", "0 of 1 figures"),
        ("a.html", "<main>", '<script src="https://example.org/x.js"></script>', "loads <script"),
        ("a.html", "<main>", '<img src="//example.org/x.png">', "loads <img"),
        ("a.html", "<main>", "<style>@import 'x.css';</style>", "from its style"),
        ("a.html", "<main>", " 33%|###", "progress bar"),
        ("a.html", "<main>", f"{sys.prefix}/lib", "holds the path"),
        ("a.html", "<main>", '<a href="results/b.csv">', "dead link to results/b.csv"),
        ("a.html", "<main>", '<a href="index.html#top">', "dead link to index.html#top"),
        ("a.html", "Error by the rows", "Figure", "does not say what it shows"),
        ("index.html", "findings", "", "no findings"),
        ("index.html", "a.html", "", "missing from"),
        ("manifest.json", "wine", "NN-2", "NN-2 was not run"),
        ("manifest.json", '"failures": {}', '"failures": {"a": {"message": "a failed"}}', "failed"),
        ("results/real_data.csv", "mpg,NN-1,1.5", "mpg,NN-1,", "NN-1 lacks a score on mpg"),
        ("results/simulations.csv", "c,SRF-II,1.5\n", "", "SRF-II lacks a score on c"),
    ],
    ids=lambda value: value[:12],
)
def test_a_planted_fault_is_found(out, file, old, new, complaint):
    (out / file).write_text((out / file).read_text().replace(old, new))
    (problem,) = CHECK["problems"](out)
    assert complaint in problem
