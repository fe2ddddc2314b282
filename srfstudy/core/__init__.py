"""Plain functions on arrays: directions, smoothers, ridge, single index, Sobol' algebra."""
