"""Helpers that the tests share: oracles, random inputs, and running scripts in subprocesses."""
