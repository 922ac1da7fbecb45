"""Lowers calls, with the functions that the compiler knows."""
