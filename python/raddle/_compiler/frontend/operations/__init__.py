"""Lowers operators, indexing, iteration and choices, for every kind of value."""
