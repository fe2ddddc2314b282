"""Adaptive SRF as first released: a ridge on drawn features, and its parts."""
