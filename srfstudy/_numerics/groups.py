"""Going: import from `srfstudy._numerics.rows`."""

from srfstudy._numerics.rows import merge_groups
from srfstudy._numerics.rows import units_of as equal_rows

__all__ = ["equal_rows", "merge_groups"]
