"""Tests of masks, gathers and scatters: `x[key]`, `x[key] = v`, `take` and `ufunc.at`."""
