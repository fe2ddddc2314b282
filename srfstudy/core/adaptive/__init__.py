"""Adaptive SRF: learn the law of the random features, draw them, and solve a ridge."""
