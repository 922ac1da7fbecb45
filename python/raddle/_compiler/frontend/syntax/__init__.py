"""Follows a function's syntax tree, and keeps its variables."""
