"""Random nested lists, and naive operations on them."""

import raddle as rd


def random_lists(rng, depth, count=None, shortest=0):
    """Returns ``depth`` levels of lists inside one more list. The leaves are small integers."""
    count = rng.integers(shortest, 5) if count is None else count
    if depth == 0:
        return rng.integers(-50, 50, count).tolist()
    return [random_lists(rng, depth - 1, shortest=shortest) for _ in range(count)]


def ragged(lists, depth, device, dtype="int64"):
    return rd.Ragged.from_list(lists, dtype, device, depth=depth)


def at_level(level, function, *lists):
    """Applies ``function`` to the corresponding items that lie ``level`` lists deep."""
    if level == 0:
        return function(*lists)
    return [at_level(level - 1, function, *items) for items in zip(*lists, strict=True)]


def selected(lists, key):
    """``lists[key]``, where each entry of the key is an integer, a slice or a list of integers."""
    if not key:
        return lists
    entry, *rest = key
    if isinstance(entry, int):
        return selected(lists[entry], rest)
    items = lists[entry] if isinstance(entry, slice) else [lists[nth] for nth in entry]
    return [selected(item, rest) for item in items]


def leaves(lists):
    return [leaf for item in lists for leaf in leaves(item)] if isinstance(lists, list) else [lists]
