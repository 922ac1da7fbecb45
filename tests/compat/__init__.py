"""Tests of `raddle.compat`, which runs code written for older libraries."""
