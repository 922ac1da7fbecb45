"""Tests of threads, memory, signals, fork, exit, settings and the disk cache."""
