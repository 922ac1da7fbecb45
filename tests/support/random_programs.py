"""Writes random `per_segment` functions as source text, with arguments to call them on.

Every value is a small integer, whatever its dtype, so that sums are exact in any order.
"""

import contextlib
import itertools
import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import raddle as rd

WIDTHS = [1, 2, 3, 3, 4, 5, 8, 16, 17, 40, 130]
LENGTHS = [0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 40]
NUMBERS = ["float32", "float32", "float64", "int64", "int32", "int16", "int8"]
SLICES = ["1:", ":-1", "::2", "::-1", ":3", "-4:", "1:-1", "2:20:3", ":10", "-2::-2"]
TABLE_ROWS = 23
# A value that may exceed this is wrapped around. A sum of MAX_SIZE of them is exact in float32.
MAX_VALUE = 60
MAX_SIZE = 30_000
# A sum of this many products is exact in float32.
MAX_TERMS = 4000


class Length(NamedTuple):
    """A variable length. Two with the same name are equal in every group."""

    name: str
    most: int


@dataclass(eq=False)
class Value:
    name: str
    dtype: str
    shape: tuple
    limit: float = MAX_VALUE
    is_used: bool = False

    def __str__(self):
        self.is_used = True
        return self.name


def most(*shape):
    return math.prod(length if isinstance(length, int) else length.most for length in shape)


def promoted(*values):
    return np.result_type(*(x.dtype for x in values)).name


def summed(dtype):
    return dtype if "float" in dtype else "int64"


def key_along(axis, text):
    return ", ".join([":"] * axis + [text])


def replaced(shape, axis, *lengths):
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


class RandomProgram:
    """`source` defines the function `f`, and `arguments` gives what it takes."""

    def __init__(self, seed, size=9):
        self.seed, self.random = seed, random.Random(seed)
        self.choice, self.numbers = self.random.choice, itertools.count()
        self.lines, self.depth, self.loop_depth = [], 1, 0
        n, m = Length("n", max(LENGTHS)), Length("m", max(LENGTHS))
        width, other = self.choice(WIDTHS), self.choice(WIDTHS[:-1])
        shapes = {"x": (n,), "y": (n, width), "z": (m,), "u": (m, other), "row": (width,)}
        self.inputs = [Value(name, self.choice(NUMBERS), own, 4) for name, own in shapes.items()]
        self.ids = Value("ids", self.choice(NUMBERS[3:]), (n,), TABLE_ROWS)
        self.table = Value("table", self.choice(NUMBERS), (TABLE_ROWS, width), 4)
        self.weights = Value("weights", self.choice(NUMBERS), (width, other), 4)
        self.values = [*self.inputs, self.ids]
        # The variables that are assigned again: with one shape, and with changing lengths.
        self.states, self.lists = [], []
        # If the function returns early, every `return` gives values like these.
        self.results = []
        if self.chance(0.2):
            shapes = self.random.sample([(), (width,), (n,), (n, width), None], 2)
            self.results = [(self.choice(NUMBERS), shape) for shape in shapes]
        self.statements(size)
        self.return_statement()
        head = "def f(x, y, z, u, row, ids, *, table, weights):"
        self.source = "\n".join(
            ["import numpy as np", "import raddle as rd", head, *self.lines, ""]
        )

    def arguments(self, count=10):
        """Returns a list of arrays for each positional argument, and the keyword arguments."""
        rng = np.random.default_rng(self.seed)
        groups = [dict(zip("nm", rng.choice(LENGTHS, 2), strict=True)) for _ in range(count)]

        def draw(x, lengths):
            shape = [own if isinstance(own, int) else lengths[own.name] for own in x.shape]
            return rng.integers(-x.limit, x.limit, shape).astype(x.dtype)

        mapped = [[draw(x, own) for own in groups] for x in [*self.inputs, self.ids]]
        return mapped, {x.name: draw(x, {}) for x in (self.table, self.weights)}

    def batched(self, mapped):
        """Joins each argument's groups into a Ragged or an array."""
        args, segments = [], {}
        for x, parts in zip([*self.inputs, self.ids], mapped, strict=True):
            if isinstance(x.shape[0], int):
                args.append(self.laid_out(x, np.array(parts, x.dtype).reshape(-1, *x.shape)))
            else:
                values = np.concatenate([np.empty((0, *x.shape[1:]), x.dtype), *parts])
                own = rd.Segments.from_lengths(np.array([*map(len, parts)], np.int64))
                args.append(
                    rd.Ragged(self.laid_out(x, values), segments.setdefault(x.shape[0], own))
                )
        return args

    def laid_out(self, x, values):
        """Gives some arguments of some programs reversed rows, or Fortran's order."""
        layout = random.Random(f"{self.seed}{x.name}").randrange(8)
        if layout == 0:
            return rd.asarray(values[::-1].copy())[::-1]
        return rd.asarray(values.T.copy()).T if layout == 1 else values

    # Building blocks

    def chance(self, probability):
        return self.random.random() < probability

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def length(self, longest):
        return Length(f"length{next(self.numbers)}", longest)

    def define(self, text, dtype, shape, limit=MAX_VALUE):
        if dtype == "bool":
            limit = 1
        elif limit > MAX_VALUE:
            text, limit = f"({text}) % 41 - 20", 20
        self.values.append(x := Value(f"v{next(self.numbers)}", dtype, tuple(shape), limit))
        self.write(f"{x.name} = {text}")
        return x

    def pick(self, test=lambda x: True):
        """Prefers the values that nothing has read, and then the recent ones."""
        fitting = [x for x in self.values if test(x)]
        weights = [(nth + 3) * (1 if x.is_used else 5) for nth, x in enumerate(fitting)]
        return self.random.choices(fitting, weights)[0]

    def number(self, test=lambda x: True):
        x = self.pick(test)
        return self.convert(x, self.choice(NUMBERS)) if x.dtype == "bool" else x

    def array(self):
        x = self.number(lambda x: x.shape)
        return x, self.random.randrange(len(x.shape))

    def vector(self):
        return self.number(lambda x: len(x.shape) == 1)

    def convert(self, x, dtype):
        return self.define(f"{x}.astype(np.{dtype})", dtype, x.shape, x.limit)

    def fit(self, x, shape):
        """Reduces the axes that `shape` lacks, and arranges the rest to broadcast to it."""
        places = {}
        for axis, length in enumerate(x.shape):
            free = [n for n, own in enumerate(shape) if own == length and n not in places.values()]
            if free:
                places[axis] = self.choice(free)
        if lost := tuple(axis for axis in range(len(x.shape)) if axis not in places):
            x = self.total(x, lost)
        targets, text = [*places.values()], str(x)
        if targets != sorted(targets):
            text += f".transpose({np.argsort(targets).tolist()})"
        if targets and len(targets) < len(shape):
            text += f"[{', '.join(':' if n in targets else 'None' for n in range(len(shape)))}]"
        return Value(text, x.dtype, shape, x.limit)

    def filled(self, shape, dtype):
        """The text of a new value with this shape and dtype."""
        x = self.fit(self.number(), shape)
        zeros = f" + np.zeros({self.shape_text(shape)}, np.int8)" if shape else ""
        return f"({x}{zeros}).astype(np.{dtype})"

    def length_text(self, length):
        if isinstance(length, int):
            return str(length)
        x = next(x for x in self.values if length in x.shape)
        return f"{x.name}.shape[{x.shape.index(length)}]"

    def shape_text(self, shape):
        return f"({''.join(self.length_text(length) + ', ' for length in shape)})"

    def condition(self, shape):
        x = self.fit(self.number(), shape)
        return f"{x} {self.choice(['> 0', '< 2', '% 2 == 0', '% 3 != 1', '>= -1'])}"

    def mask(self, length):
        x = self.number(lambda x: length in x.shape)
        return self.define(f"{self.fit(x, (length,))} % 3 != 1", "bool", (length,))

    def indices(self, length, test=lambda x: True):
        """Indices that are valid unless the axis is empty. They are negative at times."""
        x, text = self.pick(test), self.length_text(length)
        shift = f" - {text}" * self.chance(0.2)
        name = f"v{next(self.numbers)}"
        self.write(f"{name} = {x}.astype(np.int64) % max({text}, 1){shift}")
        return Value(name, "int64", x.shape)

    def total(self, x, axes):
        shape = [length for axis, length in enumerate(x.shape) if axis not in axes]
        if x.dtype != "bool" and self.chance(0.25):
            text = f"{x}.{self.choice(['max', 'min'])}(axis={axes}, initial=0)"
            return self.define(text, x.dtype, shape, x.limit)
        limit = x.limit * most(*(x.shape[axis] for axis in axes))
        return self.define(f"{x}.sum(axis={axes})", summed(x.dtype), shape, limit)

    # Expressions

    def elementwise(self):
        a, b = self.number(), self.number()
        shape = [*a.shape]
        for length in b.shape:
            is_new = length not in shape or self.chance(0.15)
            if is_new and len(shape) < 3 and most(*shape, length) <= MAX_SIZE:
                shape.insert(self.random.randint(0, len(shape)), length)
        a, b = self.aligned(a, b, tuple(shape))
        text, limit = self.choice(
            [
                (f"{a} + {b}", a.limit + b.limit),
                (f"{a} - {b}", a.limit + b.limit),
                (f"{a} * {b}", a.limit * b.limit),
                (f"np.maximum({a}, {b})", max(a.limit, b.limit)),
                (f"np.where({a} < {b}, {a}, -{b})", max(a.limit, b.limit)),
                (f"{a} // (abs({b}) + 1)", a.limit),
                (f"{a} <= {b}", None),
            ]
        )
        self.define(text, promoted(a, b) if limit else "bool", a.shape, limit)

    def aligned(self, a, b, shape):
        a, b = self.fit(a, shape), self.fit(b, shape)
        # Where a length repeats, both operands may have taken the same axis.
        if len(set(shape)) < len(shape):
            a.name = f"np.broadcast_to({a}, {self.shape_text(shape)})"
        return a, b

    def unary(self):
        x = self.number()
        if self.chance(0.3):
            self.convert(x, self.choice([*NUMBERS, "bool"]))
            return
        texts = ["-{}", "abs({})", "np.clip({}, -2, 3)", "np.sign({})", "{} % 3", "{} // 2"]
        self.define(self.choice(texts).format(x), x.dtype, x.shape, max(x.limit, 3))

    def sliced(self, x=None, axis=None):
        if x is None:
            x, axis = self.array()
        text, length = self.choice(SLICES), x.shape[axis]
        if self.chance(0.15):
            bound = f"int({self.fit(self.number(), ())})"
            text, length = self.choice([f"{bound}:", f":{bound}"]), self.length(most(length))
        elif isinstance(length, int):
            key = slice(*(int(part) if part else None for part in text.split(":")))
            length = len(range(length)[key])
        elif text != "::-1":
            length = Length(f"{length.name}[{':-1' if text == '1:' else text}]", length.most)
        shape = replaced(x.shape, axis, length)
        return self.define(f"{x}[{key_along(axis, text)}]", x.dtype, shape, x.limit)

    def masked(self):
        x, axis = self.array()
        mask, length = self.mask(x.shape[axis]), self.length(most(x.shape[axis]))
        shape = replaced(x.shape, axis, length)
        kept = self.define(f"{x}[{key_along(axis, str(mask))}]", x.dtype, shape, x.limit)
        if self.chance(0.5):
            y = self.number(lambda y: x.shape[axis] in y.shape)
            own = y.shape.index(x.shape[axis])
            shape = replaced(y.shape, own, length)
            self.define(f"{y}[{key_along(own, str(mask))}]", y.dtype, shape, y.limit)
            self.elementwise()
        elif self.chance(0.3):
            self.define(f"np.flatnonzero({mask})", "int64", (length,), length.most)
        if self.chance(0.6):
            x = self.pick(lambda y: length in y.shape) if self.chance(0.7) else kept
            self.total(x, (x.shape.index(length),))

    def gather(self):
        x, axis = (self.table, 0) if self.chance(0.35) else self.array()
        if x is self.table and self.chance(0.6):
            at = self.ids
        else:
            room = MAX_SIZE // max(1, most(*replaced(x.shape, axis))), 4 - len(x.shape)
            self.define("np.int64(len(x))", "int64", (), max(LENGTHS)).is_used = True
            at = self.indices(
                x.shape[axis], lambda y: most(*y.shape) <= room[0] and len(y.shape) <= room[1]
            )
        shape = replaced(x.shape, axis, *at.shape)
        self.define(f"{x}[{key_along(axis, str(at))}]", x.dtype, shape, x.limit)

    def reduction(self):
        x, axis = self.array()
        shape, kind = replaced(x.shape, axis), self.random.randrange(8)
        if kind == 0:
            text = f"{x}.{self.choice(['argmin', 'argmax'])}(axis={axis})"
            self.define(text, "int64", shape, most(x.shape[axis]))
        elif kind == 1:
            self.define(f"({x} > 1).{self.choice(['any', 'all'])}(axis={axis})", "bool", shape)
        elif kind == 2:
            self.define(f"{x}.{self.choice(['min', 'max'])}(axis={axis})", x.dtype, shape, x.limit)
        elif kind == 3:
            text = f"{x} - {x}.max(axis={axis}, keepdims=True, initial=-1)"
            self.define(text, x.dtype, x.shape, 2 * x.limit + 1)
        elif kind == 4:
            text = f"np.where({x} > 1, -1, 1).prod(axis={axis})"
            self.define(text, "int64", shape, 1)
        else:
            count = self.random.randint(1, len(x.shape))
            self.total(x, tuple(self.random.sample(range(len(x.shape)), count)))

    def product(self):
        a = self.number(lambda x: len(x.shape) in (1, 2))
        inner = a.shape[-1]
        if inner == self.weights.shape[0] and self.chance(0.6):
            b = self.weights
        else:
            b = self.number(lambda x: inner in x.shape and len(x.shape) <= 2)
        text, rest = (f"{b}", b.shape[1:]) if b.shape[0] == inner else (f"{b}.T", b.shape[:1])
        if most(*a.shape[:-1], *rest) <= MAX_SIZE and most(inner) <= MAX_TERMS:
            limit = a.limit * b.limit * most(inner)
            self.define(f"{a} @ {text}", promoted(a, b), (*a.shape[:-1], *rest), limit)

    def scan(self):
        x, axis = self.array()
        if self.chance(0.6):
            limit = x.limit * most(x.shape[axis])
            self.define(f"np.cumsum({x}, axis={axis})", summed(x.dtype), x.shape, limit)
        else:
            self.define(f"np.maximum.accumulate({x}, axis={axis})", x.dtype, x.shape, x.limit)

    def sort(self):
        x, axis = self.array()
        if self.chance(0.15):
            length = self.length(min(most(*x.shape), 2 * MAX_VALUE + 1))
            self.define(f"np.unique({x})", x.dtype, (length,), x.limit)
            return
        if self.chance(0.5):
            x = self.define(f"np.sort({x}, axis={axis})", x.dtype, x.shape, x.limit)
        else:
            text = f"np.argsort({x}, axis={axis}, stable=True)"
            x = self.define(text, "int64", x.shape, most(x.shape[axis]))
        if self.chance(0.6):
            self.sliced(x, axis)

    def search(self):
        keys, x = self.vector(), self.number()
        if x.shape and self.chance(0.3):
            self.define(f"np.isin({x}, {keys})", "bool", x.shape)
        else:
            text = f"np.searchsorted(np.sort({keys}), {x}, {self.choice(['left', 'right'])!r})"
            self.define(text, "int64", x.shape, most(*keys.shape))

    def concatenate(self):
        a, axis = self.array()
        rest = replaced(a.shape, axis)
        b = self.number(lambda x: len(x.shape) == len(a.shape) and replaced(x.shape, axis) == rest)
        lengths = a.shape[axis], b.shape[axis]
        length = sum(map(most, lengths))
        if most(*rest, length) <= MAX_SIZE:
            is_fixed = all(isinstance(own, int) for own in lengths)
            shape = replaced(a.shape, axis, length if is_fixed else self.length(length))
            text = f"np.concatenate([{a}, {b}], axis={axis})"
            self.define(text, promoted(a, b), shape, max(a.limit, b.limit))

    def combinations(self):
        a = self.number(lambda x: x.shape and most(x.shape[0]) <= 40 and most(*x.shape) <= 40 * 5)
        k = 3 if len(a.shape) == 1 and self.chance(0.3) else 2
        names = [f"v{next(self.numbers)}" for _ in range(k)]
        self.write(f"{', '.join(names)} = rd.combinations(len({a}), {k})")
        count = math.comb(most(a.shape[0]), k)
        length = count if isinstance(a.shape[0], int) else self.length(count)
        text = " - ".join(f"{a}[{name}]" for name in names)
        self.define(text, a.dtype, (length, *a.shape[1:]), k * a.limit)

    def rearrange(self):
        (x, axis), kind = self.array(), self.random.randrange(4)
        if kind == 0 and len(x.shape) < 3 and 2 * most(*x.shape) <= MAX_SIZE:
            shape = (*x.shape[:axis], 2, *x.shape[axis:])
            self.define(f"np.stack([{x}, -{x}[::-1]], axis={axis})", x.dtype, shape, x.limit)
        elif kind == 1:
            is_fixed = all(isinstance(length, int) for length in x.shape)
            length = most(*x.shape) if is_fixed else self.length(most(*x.shape))
            self.define(f"{x}.flatten()", x.dtype, (length,), x.limit)
        elif kind == 2:
            text = f"np.bincount({x}.ravel().astype(np.int64) % 7)"
            self.define(text, "int64", (self.length(7),), most(*x.shape))
        else:
            self.define(f"{x}.T", x.dtype, x.shape[::-1], x.limit)

    # Statements

    def new_state(self):
        like, dtype = self.pick(lambda x: x not in self.lists), self.choice(NUMBERS)
        shape = () if self.chance(0.2) else like.shape
        for _ in range(self.choice([1, 1, 2])):
            self.states.append(self.define(self.filled(shape, dtype), dtype, shape))

    def new_list(self):
        x = self.vector()
        self.lists.append(self.define(f"{x}[:40].copy()", x.dtype, (self.length(40),)))

    def forget_lengths(self):
        for x in self.lists:
            x.shape = (self.length(40),)

    def assignment(self):
        x = self.choice(self.states + self.lists)
        if x in self.lists:
            joined = f"np.concatenate([{x.name}[1:], {self.vector()}])[-40:].astype(np.{x.dtype})"
            self.write(f"{x.name} = {self.choice([joined, f'{x.name}[{x.name} % 3 != 0]'])}")
            x.shape, x.is_used = (self.length(40),), False
            return
        twins = [y for y in self.states if (y.shape, y.dtype) == (x.shape, x.dtype) and y is not x]
        if twins and self.chance(0.4):
            self.write(f"{x.name}, {twins[0].name} = {twins[0].name}, {x.name}")
        elif x.shape and self.chance(0.6):
            self.store(x)
        else:
            old = x.name + "[::-1]" * (bool(x.shape) and self.chance(0.3))
            self.write(f"{x.name} = ({old} + {self.filled(x.shape, x.dtype)}) % 41 - 20")
        x.is_used = False

    def store(self, x):
        axis, kind = self.random.randrange(len(x.shape)), self.random.randrange(5)
        name, length, rest = x.name, x.shape[axis], replaced(x.shape, axis)
        if kind == 0:
            to, source = self.choice([("1:", ":-1"), (":-1", "1:"), (":", "::-1")])
            self.write(f"{name}[{key_along(axis, to)}] = {name}[{key_along(axis, source)}]")
        elif kind == 1:
            key = key_along(axis, self.choice([*SLICES, str(self.mask(length))]))
            value = self.fit(self.number(), replaced(x.shape, axis, None))
            self.write(f"{name}[{key}] = {value}")
        elif kind == 2:
            self.write(f"{name}[{name} > 1] = {self.fit(self.number(), ())}")
        else:
            self.define("np.int64(len(z))", "int64", (), max(LENGTHS)).is_used = True
            room = MAX_SIZE // max(1, most(*rest))
            at = self.indices(length, lambda y: len(y.shape) <= kind - 3 and most(*y.shape) <= room)
            value = self.fit(self.number(), replaced(x.shape, axis, *at.shape))
            if axis or self.chance(0.5):
                self.write(f"{name}[{key_along(axis, str(at))}] = {value}")
            else:
                self.write(f"np.add.at({name}, {at}, {value}.astype(np.{x.dtype}))")
                self.write(f"{name} %= 41")

    @contextlib.contextmanager
    def block(self, head):
        self.write(head)
        saved = [*self.values], [*self.states], [*self.lists]
        self.depth += 1
        self.forget_lengths()
        yield
        self.values, self.states, self.lists = saved
        self.depth -= 1
        self.forget_lengths()

    def body(self):
        for _ in range(self.choice([1, 1, 2])):
            self.statements(self.choice([0, 1, 2]))
            self.assignment()

    def prepare_state(self):
        if not self.states or self.chance(0.4):
            self.new_state()
        if self.chance(0.2):
            self.new_list()

    def branch(self):
        self.prepare_state()
        with self.block(f"if {self.condition(())}:"):
            self.body()
            if self.results and self.chance(0.6):
                self.return_statement()
            elif self.loop_depth and self.chance(0.5):
                self.write(self.choice(["break", "continue"]))
        if self.chance(0.5):
            with self.block("else:"):
                self.body()

    def loop(self):
        self.prepare_state()
        name, kind = f"i{next(self.numbers)}", self.random.randrange(3)
        self.loop_depth += 1
        if kind == 0 and self.loop_depth == 1:
            rows = self.choice(self.inputs[:4])
            with self.block(f"for {name} in {rows}[:9]:"):
                self.values.append(Value(name, rows.dtype, rows.shape[1:], rows.limit))
                self.body()
        elif kind == 1:
            self.write(f"{name} = len({self.choice('xz')}) % 5")
            with self.block(f"while {name} > 0:"):
                self.write(f"{name} -= 1")
                self.body()
        else:
            with self.block(f"for {name} in range({self.choice(['3', 'len(x) % 4'])}):"):
                self.define(f"np.int64({name})", "int64", (), 3)
                self.body()
        self.loop_depth -= 1

    def stores(self):
        self.prepare_state()
        self.assignment()

    def statements(self, count):
        kinds = [self.elementwise] * 4 + [self.gather, self.reduction, self.stores] * 2
        kinds += [self.unary, self.sliced, self.masked, self.product, self.scan, self.sort]
        kinds += [self.search, self.concatenate, self.combinations, self.rearrange]
        if self.depth < 3:
            kinds += [self.branch, self.loop] + [self.branch] * bool(
                self.results or self.loop_depth
            )
        for _ in range(count):
            self.choice(kinds)()

    def return_statement(self):
        texts = [
            f"{self.vector()}[1:].astype(np.{dtype})"
            if shape is None
            else self.filled(shape, dtype)
            for dtype, shape in self.results
        ]
        if not self.results:
            unused = [x for x in self.values[len(self.inputs) + 1 :] if not x.is_used]
            for x in unused[-5:] or self.values[-1:]:
                axes = tuple(n for n, own in enumerate(x.shape) if n and isinstance(own, Length))
                texts.append(str(self.total(x, axes) if axes else x))
        self.write(f"return {', '.join(texts)},")


def on_device(compiled, device):
    """Returns a runner for `assert_agrees`, which moves the arguments to a device."""

    def moved(x):
        return (x if isinstance(x, rd.Ragged) else rd.asarray(x)).to_device(device)

    return lambda args, shared: compiled(*map(moved, args), **{k: moved(shared[k]) for k in shared})


def rows_of(result):
    """Splits an array or a Ragged, on any device, into a NumPy array for each group."""
    if not isinstance(result, rd.Ragged):
        return list(np.asarray(rd.asarray(result).to_device("cpu")))
    result = result.to_device("cpu")
    return [np.asarray(result[nth]) for nth in range(len(result))]


def assert_agrees(program, function, *runners):
    """Asserts that each `run(args, shared)` gives, or raises, what the Python loop does."""
    mapped, shared = program.arguments()
    expected, errors = {}, []
    for nth, group in enumerate(zip(*mapped, strict=True)):
        try:
            expected[nth] = function(*group, **shared)
        except (IndexError, ValueError) as error:
            errors.append((nth, type(error)))
    for run in runners:
        for nth, error in errors[:1]:
            with pytest.raises(error, match=f"segment {nth},"):
                run(program.batched(mapped), shared)
        results = run(program.batched([[own[n] for n in expected] for own in mapped]), shared)
        for nth, result in enumerate(results):
            for actual, wanted in zip(rows_of(result), expected.values(), strict=True):
                np.testing.assert_array_equal(actual, wanted[nth], f"result {nth}", strict=True)
