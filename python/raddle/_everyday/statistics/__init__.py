"""Histograms, quantiles, moments, and reductions that skip NaN."""

from raddle._everyday.statistics.histogram import histogram

__all__ = ["histogram"]
