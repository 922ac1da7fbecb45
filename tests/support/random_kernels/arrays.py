"""Generates random kernels on small arrays, whose own Python function gives the right result.

A kernel differs from Python where values of two types join, so each variable keeps one shape and
dtype. Both are found by evaluating each expression on sample values, and an expression that NumPy
refuses is drawn again. The data are small whole numbers, so the order of a sum changes no bit.

A work-item writes only its own rows. The samples of all other arrays are read-only, and NumPy
passes that on to their views, which tells the writer what it may store into.
"""

import random
import warnings
from typing import NamedTuple

import numpy as np
import raddle as rd

ITEMS = 21
SLOTS = 6
LONG = 70
DTYPES = ["bool", "int8", "uint8", "int32", "int64", "float32", "float32", "float64", "float64"]
# Rows of `LONG` elements; a variable rebound to another array's elements; complex numbers; random
# streams and `assert`; and `rd.group`, for which the launch needs groups.
FEATURES = ["long", "aliases", "complex", "streams", "groups"]
HEADER = """\
import numpy as np
import raddle as rd

TUPLE = (3, 1, 4, 1, 5)
PAIRS = ((1, 2), (0, -1), (3, 3))
TABLE = np.array([2, 7, 1, 8], np.int16)
GRID = np.arange(9, dtype=np.float32).reshape(3, 3) - 4
TABLE.flags.writeable = GRID.flags.writeable = False

def same(a):
    return a

def tail(a):
    return a[1:]

def bump(a, by):
    a += by

def both(a, b):
    return b, a + b

def larger(a, b):
    if a.sum() > b.sum():
        return a + 0 * b
    return b + 0 * a

def total(a):
    t = a[0] * 0
    for item in a:
        t = t + item
    return t
"""

# In a form, {a} and {b} are arrays, {s} and {t} are scalars, {k} is an index and {c} a condition.
VIEWS = [
    "{a}[1:]", "{a}[:-1]", "{a}[:2]", "{a}[::-1]", "{a}[::2]", "{a}[-2:]", "{a}[{k}]", "{a}[{k}]",
    "{a}[:, {k}]", "{a}[..., 0:2]", "{a}.T", "{a}[:, None]", "{a}[None]", "same({a})", "tail({a})",
]  # fmt: skip
ARRAYS = [
    "({a} + {b})", "({a} - {b})", "({a} * {b})", "({a} + {s})", "({s} - {a})", "({a} * {s})",
    "({a} * 2)", "({a} + 0.5)", "({a} // 2)", "({a} % 3)", "({a} // {b}.astype(np.int8) ** 0)",
    "(-{a})", "abs({a})", "({a} ** 2)", "({a} < {b})", "({a} == {s})", "({a} & {b})", "(~{a})",
    "np.minimum({a}, {b})", "np.maximum({a}, {s})", "np.where({a} > {s}, {a}, {b})",
    "np.where({a} > 1, 1, {b})", "np.clip({a}, 0, 5)", "np.sign({a})", "np.square({a})",
    "{a}.copy()", "{a}.astype(np.float32)", "{a}.astype(np.float64)", "({a} > 0).astype(np.int8)",
    "({a} @ {b})", "np.dot({a}, {b})", "np.cross({a}, {b})", "np.outer({a}, {b})",
    "({a}[:, None] - {b})", "{a}.sum(axis=0)", "{a}.max(axis=-1)", "np.cumsum({a})",
    "{a}.min(axis=0, keepdims=True)", "np.diff({a})", "np.sort({a})", "np.flip({a})[...].copy()",
    "np.argsort({a}, stable=True)", "np.array([{s}, {t}])", "np.array(({s}, {t}, {s}))",
    "np.concatenate(({a}, {b}))", "np.stack([{a}, {b}])", "np.zeros_like({a})", "np.ones(3)",
    "np.full(2, {s})", "np.arange(3)", "{a}.flatten()", "{a}[[1, 0]]", "{a}[np.array([{k}, 0])]",
    "np.roll({a}, 1)", "np.array([e + {s} for e in {a}])", "both({a}, {b})[1]", "larger({a}, {b})",
    "({a} + {b} if {c} else {b} - {a})", "total({a})", "({a} + (1, 2, 3))",
]  # fmt: skip
SCALARS = [
    "{a}[{k}]", "{a}[{k}]", "{a}[{k}, {k}]", "{a}.sum()", "np.sum({a})", "{a}.max()", "np.min({a})",
    "{a}.argmax()", "np.argmin({a})", "{a}.any()", "np.all({a})", "({a} @ {b})", "{a}.dot({b})",
    "({s} + {t})", "({s} * {t})", "({s} - {t})", "max({a})", "total({a})", "np.trace({a})",
    "np.int64(np.count_nonzero({a}))", "np.int8(len({a}))", "np.int8(TUPLE[{k}])", "TABLE[{k}]",
    "np.int8(PAIRS[{k}][{k}])", "({s}, {s})[{k}]", "min(e * 2 for e in {a})",
]  # fmt: skip
COMPLEX = [
    "({s} * np.complex64(1j))", "({s} - np.complex64(2j) * {t})", "({s} * {t})", "np.conj({s})",
    "({s} + 1j * np.float32({t}.imag))", "({s}.real - {s}.imag)", "(-{s})", "({s} == {t})",
]  # fmt: skip
DRAWS = ["rng.integers(0, 6, 3)", "np.floor(rng.random(2) * 8)", "(rng.integers(4) + params[0])"]
# These round once, which shows the dtype. Nothing reads their results.
ROUNDED = ["{}", "{}", "{} / 3", "np.sqrt(abs({} * np.float32(1)))"]


class Value(NamedTuple):
    """The source text of an expression, and a value of the same shape, dtype and writability."""

    text: str
    sample: object

    @property
    def is_writable(self):
        return isinstance(self.sample, np.ndarray) and self.sample.flags.writeable


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


class ArrayProgramWriter:
    """Writes one kernel. `features` names the constructs of `FEATURES` that it may use."""

    def __init__(self, seed, features):
        self.random, self.features = random.Random(seed), features
        self.choose, self.lines, self.count = self.random.choice, [], 0
        self.arguments = self.draw_arguments(np.random.default_rng(seed))
        self.names = {"i": 1, "rng": rd.random.stream(0), "params": self.arguments["params"]}
        exec(HEADER, self.names)
        self.names |= {name: read_only(self.arguments[name]) for name in ("x0", "x1", "x2")}
        self.names |= {name: self.arguments[name].copy() for name in ("own0", "own1")}
        self.variables, self.counters = [], []

    def draw_arguments(self, rng):
        width = LONG if "long" in self.features else self.choose([2, 3, 3, 3, 4])
        rows = {"x0": (width,), "x1": (width,), "x2": self.choose([(3, 3), (2, 3), (2, 2), (1,)])}
        rows |= {"own0": (width,), "own1": self.choose([(3,), (4,), (3, 3)])}
        arguments = {}
        for name, row in rows.items():
            dtype = np.dtype(self.choose(DTYPES[name[0] == "o" :]))
            array = rng.integers(-4 * (dtype.kind != "u"), 6, (ITEMS, *row)).astype(dtype)
            arguments[name] = self.choose([array, array, np.asfortranarray(array), array[::-1]])
        params = read_only(np.int32([3, -1, 2])), (np.float32(2), np.float32(-1)), np.int8(3)
        return arguments | {"params": params, "out": np.zeros((ITEMS, SLOTS, max(width, 9)))}

    def write(self, depth, line):
        self.lines.append("    " * depth + line)

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def evaluate(self, text):
        """Returns the expression as a `Value`, or None if NumPy refuses it or it is not small."""
        try:
            with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
                sample = eval(text, self.names)
        except (ValueError, TypeError, IndexError, OverflowError, Warning):
            return None
        if not isinstance(sample, np.ndarray | np.generic) or sample.dtype == np.float16:
            return None
        is_small = 0 < sample.size <= (LONG if sample.ndim == 1 else 12) and sample.ndim <= 2
        return Value(text, sample) if is_small else None

    def is_valid(self, statement):
        try:
            with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
                exec(statement, self.names)
        except (ValueError, TypeError, IndexError, OverflowError, Warning):
            return False
        return True

    def index(self):
        """Returns an index that is valid for an axis of two elements."""
        return self.choose(
            ["0", "1", "-1", "i % 2", "i % 3 - 1", *(f"{k} % 2" for k in self.counters)]
        )

    def condition(self, depth=0):
        if self.random.random() < 0.5:
            own = ["i % 3 == 0", "i < 9", "len(x0) > 5", *(f"{k} == 1" for k in self.counters)]
            return self.choose(own)
        return self.choose(
            [f"{self.scalar(depth).text} != 1", f"({self.array(depth).text} == 2).any()"]
        )

    def draw(self, forms, depth, is_scalar):
        """Fills in one of `forms` with expressions that are nested at most `depth` deep."""
        while True:
            form = self.choose(forms)
            makers = {"a": self.array, "b": self.array, "s": self.scalar, "t": self.scalar}
            parts = {key: make(depth).text for key, make in makers.items() if f"{{{key}}}" in form}
            condition = self.condition() if "{c}" in form else ""
            value = self.evaluate(form.format(k=self.index(), c=condition, **parts))
            if value and (value.sample.ndim == 0) == is_scalar and self.is_indexable(value, form):
                return value

    def is_indexable(self, value, form):
        """Whether the value's indices are in range on every work-item and in every iteration."""
        if "{k}" not in form:
            return True
        names = {"i": 0} | dict.fromkeys(self.counters, 0)
        saved = {name: self.names[name] for name in names}
        outcomes = []
        for number in range(3):
            self.names |= dict.fromkeys(names, number)
            outcomes.append(self.evaluate(value.text))
        self.names |= saved
        return all(outcomes)

    def leaf(self, is_scalar):
        names = [name for name in self.variables if (self.names[name].ndim == 0) == is_scalar]
        if names and self.random.random() < 0.6:
            return self.evaluate(self.choose(names))
        if is_scalar:
            texts = [f"x0[i, {self.index()}]", f"own0[i][{self.index()}]", "x1[0, 1]"]
            texts.append(self.choose(["params[2]", f"params[1][{self.index()}]"]))
            return self.evaluate(self.choose(texts + [f"np.int8({k})" for k in self.counters]))
        row = self.choose(["i", "i", "i - 1", "0", f"i * 5 % {ITEMS}", *self.counters])
        texts = [f"x{nth}[{row}]" for nth in "00112"] + ["own0[i]", "own0[i]", "own1[i]"]
        texts += [
            f"x0[{row}, :2]",
            "own0[i, 1:]",
            "x1[:3, 0]",
            self.choose(["TABLE", "GRID", "params[0]"]),
        ]
        return self.evaluate(self.choose(texts))

    def array(self, depth):
        if depth == 0 or self.random.random() < 0.2:
            return self.leaf(is_scalar=False)
        forms = ARRAYS + VIEWS + DRAWS * 8 * ("streams" in self.features)
        return self.draw(forms, depth - 1, is_scalar=False)

    def scalar(self, depth):
        """Returns a real scalar, since a complex one cannot be combined with an array."""
        value = self.draw(SCALARS, depth - 1, True) if depth else self.leaf(is_scalar=True)
        return self.evaluate(f"{value.text}.imag") if value.sample.dtype.kind == "c" else value

    def complex_scalar(self, depth):
        if depth == 0:
            return self.leaf(is_scalar=True)
        s, t = (self.complex_scalar(depth - 1).text for _ in range(2))
        return self.evaluate(self.choose(COMPLEX).format(s=s, t=t)) or self.complex_scalar(depth)

    def expression(self):
        """Returns an array or a scalar. A product of floats is cut down, so that it stays exact."""
        make = self.array if self.random.random() < 0.75 else self.scalar
        if "complex" in self.features and self.random.random() < 0.5:
            return self.complex_scalar(2)
        value = make(self.random.randint(0, 2))
        grows = any(sign in value.text for sign in ("*", "@", "dot", "cross", "outer", "square"))
        return self.evaluate(f"({value.text} % 8)") or value if grows else value

    def target(self):
        """Returns an array that the work-item may write."""
        while True:
            value = self.leaf(is_scalar=False)
            if self.random.random() < 0.4:
                value = self.draw(VIEWS, 0, is_scalar=False)
            if value.is_writable:
                return value

    def bind(self, name, sample):
        self.names[name] = sample
        self.variables.append(name)

    def declare(self, depth):
        value, name = self.expression(), self.name("v")
        if value.sample.ndim and len(value.sample) <= 4 and self.random.random() < 0.2:
            names = [self.name("v") for _ in value.sample]
            self.write(depth, f"{', '.join(names)}, = {value.text}")
            for name, item in zip(names, value.sample, strict=True):
                self.bind(name, item)
        else:
            self.write(depth, f"{name} = {value.text}")
            self.bind(name, value.sample)

    def rebind(self, depth):
        old = self.evaluate(self.choose(self.variables))
        new = self.expression()
        for _ in range(20):
            if new.sample.shape == old.sample.shape:
                break
            new = self.expression()
        else:
            new = self.evaluate(f"({old.text} + {old.text})")
        # Casting a complex number to a real type warns, and a float may not fit an integer type.
        if not np.can_cast(new.sample.dtype, old.sample.dtype, "same_kind"):
            new = self.evaluate(f"({new.text} != 0)")
        may_share = "aliases" in self.features and new.is_writable >= old.is_writable
        if new.sample.ndim == 0:
            self.write(depth, f"{old.text} = np.{old.sample.dtype}({new.text})")
        elif may_share and new.sample.dtype == old.sample.dtype:
            self.write(depth, f"{old.text} = {new.text}")
        else:
            self.write(depth, f"{old.text} = {new.text}.astype(np.{old.sample.dtype})")

    def store(self, depth):
        while True:
            target, value = self.target(), self.expression()
            key = self.choose([":", "...", "1:", ":-1", "::-1", "0", "-1", "i % 1"])
            key = (
                self.index() if min(target.sample.shape) > 1 and self.random.random() < 0.3 else key
            )
            if not np.can_cast(value.sample.dtype, target.sample.dtype, "same_kind"):
                continue
            # A scalar that does not fit raises, where an array wraps around.
            fitted = value.text if value.sample.ndim else f"np.{target.sample.dtype}({value.text})"
            other = f"np.{target.sample.dtype}({self.scalar(0).text} != 0)"
            place, operator = f"{target.text}[{key}]", self.choose(["+=", "-=", "+=", "^=", "|="])
            if target.text.endswith("[i]") and self.random.random() < 0.5:
                place = self.choose([target.text, f"{target.text[:-1]}, {key}]"])
            statements = [f"{place} = {fitted}"] * 2 + [f"{place} {operator} {fitted}"] * 2
            statements += [f"{place} *= -1", f"bump({target.text}, {fitted})"]
            if (selected := self.evaluate(place)) and selected.sample.ndim:
                items = [other, "1", other][: self.choose([2, 3])]
                statements.append(f"{place} = ({', '.join(items)})")
            if target.text.isidentifier():
                statements += [f"{target.text} {operator} {fitted}"] * 3
            statement = self.choose(statements)
            if self.is_valid(statement):
                return self.write(depth, statement)

    def record(self, depth, value):
        """Adds the value to `out`, so that a later record of the same slot does not hide it."""
        text, size = value.text, value.sample.size
        if value.sample.dtype.kind == "c":
            text = f"({text}.real + 3 * {text}.imag)"
        text = self.choose(ROUNDED).format(text)
        slot = self.random.randrange(SLOTS)
        if value.sample.ndim == 0:
            self.write(depth, f"out[i, {slot}, 0] += {text}")
        elif size <= self.arguments["out"].shape[2]:
            flat = text if value.sample.ndim == 1 else f"({text}).flatten()"
            is_whole = size == self.arguments["out"].shape[2]
            self.write(depth, f"out[i, {slot}{'' if is_whole else f', :{size}'}] += {flat}")
        else:
            self.write(depth, f"out[i, {slot}, 0] += {value.text}.sum().real")

    def loop(self, depth):
        k, e, f = self.name("k"), self.name("e"), self.name("e")
        a, b = self.array(self.random.randint(0, 1)), self.array(0)
        first, second = self.scalar(0), self.scalar(0)
        items, pair = {e: a.sample[0]}, {e: a.sample[0], f: b.sample[0]}
        head, counter, bound = self.choose(
            [
                (f"{k} in range({self.choose(['2', 'i % 3'])})", k, {}),
                (f"{k} in reversed(range(i % 4))", k, {}),
                (f"{k} in (2, 0)", k, {}),
                (f"{e} in {a.text}", None, items),
                (f"{e} in reversed({a.text})", None, items),
                (f"{k}, {e} in enumerate({a.text}[:4])", k, items),
                (f"{e}, {f} in zip({a.text}, {b.text})", None, pair),
                (f"{k}, ({e}, {f}) in enumerate(zip({a.text}, {b.text}[:3]), 1)", k, pair),
                (
                    f"{e} in ({first.text}, {first.text} * ({second.text} != 0))",
                    None,
                    {e: first.sample},
                ),
            ]
        )
        self.write(depth, f"for {head}:")
        variables, counters = list(self.variables), list(self.counters)
        for name, sample in bound.items():
            self.bind(name, sample)
        if counter:
            self.names[counter] = 1
            self.counters.append(counter)
        self.block(depth + 1, in_loop=True)
        self.variables, self.counters = variables, counters

    def combine(self):
        value, name = self.scalar(1), self.name("v")
        function = self.choose(["sum", "max", "min", "cumsum"])
        self.write(1, f"{name} = rd.group.{function}({value.text}.real)")
        self.bind(name, (np.sum if "sum" in function else np.max)(value.sample.real))

    def statement(self, depth, in_loop):
        kind = self.random.randrange(12 if depth < 3 else 9)
        if kind in (1, 3) and depth == 1 and "groups" in self.features:
            self.combine()
        elif kind == 3 and "streams" in self.features:
            self.write(depth, f"assert {self.scalar(1).text} != 7 or i > 3, 'seven'")
        elif kind < 1:
            self.declare(depth)
        elif kind < 3:
            self.rebind(depth)
        elif kind < 7:
            self.store(depth)
        elif kind < 9:
            self.record(depth, self.expression())
        elif kind < 10:
            self.write(depth, f"if {self.condition(1)}:")
            self.block(depth + 1, in_loop)
            if in_loop and self.random.random() < 0.5:
                self.write(depth + 1, self.choose(["break", "continue"]))
            if self.random.random() < 0.4:
                self.write(depth, "else:")
                self.block(depth + 1, in_loop)
        else:
            self.loop(depth)

    def block(self, depth, in_loop):
        variables = list(self.variables)
        for _ in range(self.random.randint(1, 2)):
            self.statement(depth, in_loop)
        self.variables = variables

    def kernel(self):
        self.write(0, f"def program({', '.join(self.arguments)}):")
        self.write(1, "i = rd.global_id(0)")
        if "streams" in self.features:
            self.write(1, "rng = rd.random.stream(5, i)")
        for _ in range(3):
            self.declare(1)
        while len(self.lines) < 13:
            self.statement(1, in_loop=False)
        for name in self.variables:
            self.record(1, self.evaluate(name))
        return "\n".join(self.lines) + "\n"


def write_array_program(seed, features=()):
    """Returns the source of a module that defines `program`, and that kernel's arguments."""
    writer = ArrayProgramWriter(seed, features)
    return f"{HEADER}\n{writer.kernel()}", list(writer.arguments.values())
