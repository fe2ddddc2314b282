"""The experiments on sensitivity-weighted random feature expansions."""
