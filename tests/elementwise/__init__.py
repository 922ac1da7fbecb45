"""Tests of operators and elementwise functions."""
