"""Prints `python/raddle/_elementwise.pyi`, from the table of functions. `make format` runs it."""

from raddle import _elementwise

names = sorted(_elementwise.__all__)
print('"""Written by scripts/write_stubs.py."""\n\nfrom raddle._raddle import Function\n')
print("__all__ = [", *(f'    "{name}",' for name in names), "]\n", sep="\n")
print("_where: Function")
for name in names:
    summary = getattr(_elementwise, name).__doc__.splitlines()[-1]
    print(f'{name}: Function\n"""{summary}"""')
