import pandas as pd
from numpy.testing import assert_allclose

from srfstudy._compat.study import paper_claim_tables as claim_tables
from srfstudy._compat.study.paper_overview import against_the_mean
from srfstudy.study.paper import all_claims, judge


def test_only_what_was_run_is_drawn_at_its_geometric_mean():
    errors = {"Mean": [2.0, 4.0], "SRF-II": [2.0, 1.0]}
    rows = pd.DataFrame(
        {"model": "c", "method": method, "replication": replication, "mse": error}
        for method, values in errors.items()
        for replication, error in enumerate(values)
    )
    *methods, _ = against_the_mean({"simulations": rows}).axes[0].lines
    (drawn,) = (line for line in methods if len(line.get_xydata()))
    assert drawn.get_label() == "SRF-II"
    assert_allclose(drawn.get_xydata(), [[2.13, 0.5]])


def test_the_exports():
    judged, _ = judge(all_claims(), {})
    table = claim_tables.plain_table(judged)
    assert claim_tables.markdown(table).count("\n") == len(judged) + 2
    latex = claim_tables.latex(table)
    assert r"56\%" in latex
    assert r"volatile\_acidity" in latex
    assert latex.isascii()
