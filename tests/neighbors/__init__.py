"""Tests of `raddle.neighbors`."""
