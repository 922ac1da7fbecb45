"""Reads a user's function for both front ends: its syntax tree, and the globals that it uses."""
