"""Generators of random kernels: `scalars` for numbers and branches, `arrays` for small arrays."""
