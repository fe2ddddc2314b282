import pandas as pd
from numpy.testing import assert_allclose

from srfstudy.study.paper.overview import against_the_mean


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
