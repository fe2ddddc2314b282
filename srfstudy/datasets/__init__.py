"""Simulations, test functions, the five real data sets and a user's table."""
