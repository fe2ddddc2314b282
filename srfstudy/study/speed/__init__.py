"""Timings, always as ratios within one run. Nothing here is cached."""
