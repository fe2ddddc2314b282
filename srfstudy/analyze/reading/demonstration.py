"""A made-up table of house sales, on which the notebook runs when it is given no file."""

import numpy as np
import pandas as pd

TARGET = "price"


def demonstration_rows(n_rows: int = 150, *, seed: int = 0) -> list[list[str]]:
    """A header and rows of text, with a category, gaps, a name and an input that is idle."""
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(40, 220, n_rows), rng.uniform(0, 90, n_rows)
    district = rng.choice(["centre", "harbour", "suburb"], n_rows)
    price = area * np.where(district == "centre", 3.2, 2.2) + 120 * np.exp(-age / 20)
    houses = pd.DataFrame(
        {
            "listing": [f"H{number:04d}" for number in range(n_rows)],
            "area": area.round(1),
            "age": np.where(rng.random(n_rows) < 0.04, "?", age.astype(int).astype(str)),
            "district": district,
            "door_number": rng.integers(1, 80, n_rows),
            TARGET: (price + rng.normal(0, 20, n_rows)).round(1),
        }
    )
    return [list(houses.columns), *houses.astype(str).to_numpy().tolist()]
