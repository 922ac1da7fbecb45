"""Generates kernels with random index arithmetic, in branches and loops.

They compute only with int64, so the same text also runs as plain Python. Each work-item writes only
its own row of `out`, and reads only that row of `y`, so `y` may be `out` itself without a race.
"""

import random

COLUMNS = 3
PRELUDE = """\
def k(out, y, x, bounds, n, m):
    r, i = rd.global_id(0), rd.global_id(1)
    t = last = m - 2
"""


class IndexingWriter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.counters = [], []

    def pick(self, *options):
        return self.random.choice(options)

    def offset(self):
        return self.pick("1", "2", "r", "m", "last", *self.counters * 3)

    def index(self, depth=2):
        if depth == 0:
            return self.pick("i", "i", "i", "(n - i)", "-2", "last", *self.counters * 2)
        a, b = self.index(self.random.randrange(depth)), self.offset()
        return self.pick(
            *(a, f"({a} + {b})", f"({a} - {b})", f"({b} - {a})", f"({a} * 2)", f"({a} + {b} * m)"),
            *(f"(({a} - {b}) % n)", f"({a} // n)", f"({a} % 64)", f"({a} % m)"),
            *(f"min({a}, n)", f"max({a} - 20, 0)", f"({a} if {self.condition()} else {b})"),
        )

    def condition(self):
        comparison = self.pick("<", "<=", ">", ">=", "==", "!=")
        left = self.pick("i", "i - r", "2 * i", "i % n", "t % 3", *self.counters)
        return f"{left} {comparison} {self.pick('0', '1', '40', 'n', 'n - i', 'm')}"

    def value(self):
        column = self.random.randrange(-1, COLUMNS)
        loaded = f"x[{self.index()}]"
        return self.pick(loaded, loaded, loaded, f"y[r, i, {column}]", self.index(), "t")

    def loop(self, depth):
        k = f"k{len(self.lines)}"
        bounds = self.pick(
            *("m", "-1, 2", "i - 1, i + 2", "m, -2, -1", "0, 7, m", "i + 4, i, -2", "r, m - 3"),
            *["bounds[i], bounds[i + 1]"] * 2,
            *("bounds[i + 1], bounds[i] - 2, -1", "bounds[r], bounds[r + 3], 2"),
            *(f"{outer} + 1, m" for outer in self.counters if self.random.random() < 0.3),
        )
        self.write(depth, f"for {k} in range({bounds}):")
        self.counters.append(k)
        self.statements(depth + 1)
        if self.random.random() < 0.4:
            self.write(depth + 1, f"last = {k}")
        self.counters.pop()

    def write(self, depth, line):
        self.lines.append("    " * depth + line + "\n")

    def statements(self, depth):
        for _ in range(self.random.randint(1, 2)):
            kind = self.random.randrange(8 if depth < 3 and len(self.lines) < 8 else 4)
            if kind < 2:
                self.write(depth, f"t = t * 3 + {self.value()}")
            elif kind < 4:
                target = f"out[r, i, {self.random.randrange(-1, COLUMNS)}]"
                self.write(depth, f"{target} {self.pick('=', '+=', '+=', '^=')} {self.value()}")
            elif kind < 6:
                self.loop(depth)
            else:
                self.write(depth, f"if {self.condition()}:")
                self.statements(depth + 1)
                if kind == 7:
                    exits = ["break", "continue"] * bool(self.counters)
                    self.write(depth + 1, self.pick("return", *exits))


def write_indexing_kernel(seed):
    """Returns the source of a function `k`, which reads its ids from the global `rd`."""
    writer = IndexingWriter(seed)
    while len(writer.lines) < 4:
        writer.statements(1)
    return PRELUDE + "".join(writer.lines) + "    out[r, i, 0] -= t\n"
