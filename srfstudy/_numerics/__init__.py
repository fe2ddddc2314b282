"""What several methods share: ridge solvers, scaling, folds and threads."""
