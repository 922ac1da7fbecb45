"""Prints `python/raddle/_api/elementwise.pyi` from the function table, for `make format`."""

import re

from raddle._api import elementwise

# Sort the numbers in names by value, as the linter requires: log2 before log10.
names = sorted(elementwise.__all__, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(3), name))
print('"""Written by scripts/write_stubs.py."""\n\nfrom raddle._raddle import Function\n')
print("__all__ = [", *(f'    "{name}",' for name in names), "]\n", sep="\n")
print("_where: Function")
for name in names:
    summary = getattr(elementwise, name).__doc__.splitlines()[-1]
    print(f'{name}: Function\n"""{summary}"""')
