"""Tests of `Segments`, `Ragged`, and the segment reductions with their gradients."""
