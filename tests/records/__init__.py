"""Tests of `Records`, and of compiled functions that take nested columns."""
