"""Generates random kernels, each with a twin: an equivalent Python function on NumPy scalars.

The twin makes explicit what the kernel language leaves implicit: the types of variables and of
running totals, and saturating casts. The type of each expression is found by evaluating it in
NumPy.
"""

import random
import types
from typing import NamedTuple

import numpy as np

DTYPES = "bool int8 uint8 int16 int32 uint32 int64 uint64 float16 float32 float64".split()  # noqa: SIM905
# Kernels use only these exactly rounded functions, so no branch depends on a rounding difference.
NUMPY_MATH = types.SimpleNamespace(
    sqrt=np.sqrt, floor=np.floor, ceil=np.ceil, fabs=np.fabs, fmod=np.fmod
)
SLOTS = 8
# Each operator updates its own row of `bins`, so the result does not depend on work-item order.
UPDATES = ["+=", "-=", "^=", "|="]


def cast(value, dtype):
    """Casts as a kernel does: from float to integer, the value saturates and NaN becomes 0."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu" and isinstance(value, np.floating):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return dtype.type(0 if np.isnan(value) else int(min(max(float(value), low), high)))
    return np.asarray(value).astype(dtype)[()]


def divisor(value):
    """Returns `value`, but raises on 0, as integer division does in a kernel but not in NumPy."""
    if value == 0:
        raise ZeroDivisionError
    return value


class Expression(NamedTuple):
    """One expression, as source text for the kernel and for its twin, with its dtype."""

    kernel: str
    twin: str
    dtype: np.dtype


def converted(x, dtype):
    return f"cast({x.twin}, '{dtype}')"


class ProgramWriter:
    """Writes a random kernel and its twin, line by line in parallel."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.inputs = [np.dtype(self.random.choice(DTYPES)) for _ in range(4)]
        self.lines, self.functions, self.count = [], {}, 0
        self.may_raise = seed % 6 == 5

    def write(self, depth, kernel, twin=None):
        self.lines.append(("    " * depth + kernel, "    " * depth + (twin or kernel)))

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def combine(self, form, *parts):
        """Substitutes expressions into the format string `form`, and infers the result's dtype."""
        sample = eval(
            form.format(*(f"np.{x.dtype}(1)" for x in parts)), {"np": np, "math": NUMPY_MATH}
        )
        texts = (form.format(*side) for side in zip(*(x[:2] for x in parts), strict=True))
        return Expression(*texts, np.result_type(sample))

    def leaf(self):
        choose = self.random.choice
        if self.is_kernel and self.random.random() < 0.3:
            nth, offset = self.random.randrange(4), choose(["1", "-3", *self.counters])
            text = f"x{nth}[{choose(['i', f'i + {offset}', offset, f'(i * 7 + {offset}) % n'])}]"
            return Expression(text, text, self.inputs[nth])
        if self.is_kernel and self.random.random() < 0.05:
            text = f"np.int8((i > 3) + (i % 5 < {choose(['2', *self.counters])}) - (not n - i))"
            return Expression(text, text, np.dtype("int8"))
        name = choose([*self.variables, *self.counters])
        if name in self.counters:
            return Expression(f"rd.int16({name})", f"np.int16({name})", np.dtype("int16"))
        return Expression(name, name, self.variables[name])

    def condition(self, depth=1):
        a, b, choose = self.expression(depth), self.expression(0), self.random.choice
        forms = [
            "{} < {}",
            "{} >= {}",
            "{} != {}",
            "-2 < {} <= {}",
            "{} > 1 or not {}",
            "{} == 0 and {} < 9",
        ]
        text = self.combine(f"({choose(forms)})", a, b)
        if self.is_kernel and self.random.random() < 0.3:
            own = choose(
                [
                    "i % 3 == 0",
                    "i < n - 9",
                    "20 <= i",
                    "n > 5",
                    "n < 5",
                    *(f"{k} == 1" for k in self.counters),
                ]
            )
            return Expression(own, own, text.dtype)
        return text._replace(twin=f"np.bool({text.twin})")

    def expression(self, depth=2):
        if depth == 0:
            return self.leaf()
        a, b, choose = self.expression(depth - 1), self.expression(depth - 1), self.random.choice
        common, kind = np.result_type(a.dtype, b.dtype), self.random.randrange(10)
        if kind == 0:
            dtype = np.dtype(choose(DTYPES))
            return Expression(f"rd.{dtype}({a.kernel})", converted(a, dtype), dtype)
        if kind == 1:
            form, c = (
                choose(
                    [
                        "({} if {c} else {})",
                        "min({}, {})",
                        "max({}, {})",
                        "({} or {})",
                        "({} and {})",
                    ]
                ),
                self.condition(0),
            )
            twin = form.format(a.twin, b.twin, c=c.twin)
            return Expression(
                form.format(a.kernel, b.kernel, c=c.kernel), f"cast({twin}, '{common}')", common
            )
        if kind == 2 and self.functions:
            name, (first, second, result) = choose(list(self.functions.items()))
            kernel = f"{name}(rd.{first}({a.kernel}), rd.{second}({b.kernel}))"
            return Expression(
                kernel, f"{name}({converted(a, first)}, {converted(b, second)})", result
            )
        forms = [
            "{} + {}",
            "{} * {}",
            "{} / {}",
            "{} // {}",
            "{} % {}",
            "{} + 3",
            "{} * 0.5",
            "{} // 4",
            "{} % 7",
            "abs({})",
        ]
        forms += ["{} - {}", "{} - {}"] * (common.kind != "b") + ["-{}", "{} ** 2"] * (
            a.dtype.kind != "b"
        )
        if common.kind in "biu":
            forms += ["{} & {}", "{} | {}", "{} ^ {}", "~{}", "{} << {}", "{} >> {}", "{} >> 2"]
        if a.dtype.kind == "f":
            forms += [
                "math.sqrt({})",
                "math.floor({})",
                "math.ceil({})",
                "math.fabs({})",
                "math.fmod({}, 2.5)",
                "np.isnan({})",
            ]
        form = choose(forms)
        if form in ("{} // {}", "{} % {}") and common.kind != "f":
            if self.may_raise:
                b = b._replace(twin=f"divisor({b.twin})")
            else:
                b = self.combine(f"({{}} or np.{b.dtype}(3))", b)
        return self.combine(f"({form})", a, b)

    def store(self, depth, target, dtype):
        """Writes an assignment or `return` of a random expression, converted to `dtype`."""
        x = self.expression(self.random.randint(1, 1 + self.is_kernel))
        # The kernel needs no cast for a store to `trace`, which is float64, or for a `return` whose
        # value promotes to `dtype`.
        is_implicit = "trace" in target or (
            target == "return" and np.result_type(x.dtype, dtype) == dtype
        )
        value = x.kernel if is_implicit else f"rd.{dtype}({x.kernel})"
        self.write(depth, f"{target} {value}", f"{target} {converted(x, dtype)}")

    def retype(self):
        """Gives a variable a new type, with assignments that share no use with its earlier ones."""
        name = self.random.choice(list(self.variables))
        others = {other: dtype for other, dtype in self.variables.items() if other != name}
        self.variables, everything = others, self.variables
        first, second, c = self.expression(1), self.expression(1), self.condition(0)
        if self.random.random() < 0.5:
            dtype = np.result_type(first.dtype, second.dtype)
            self.write(1, f"{name} = {first.kernel}", f"{name} = {converted(first, dtype)}")
            self.write(1, f"if {c.kernel}:", f"if {c.twin}:")
            self.write(2, f"{name} = {second.kernel}", f"{name} = {converted(second, dtype)}")
        else:
            wider = {"float16": "f4", "float32": "f4", "float64": "f8", "uint64": "u8"}
            dtype = np.dtype(wider.get(first.dtype.name, "i8"))
            self.write(1, f"{name} = 0", f"{name} = np.{dtype}(0)")
            self.write(1, "for iteration in range(i % 4):")
            self.write(2, f"{name} += {first.kernel}", f"{name} += {converted(first, dtype)}")
        # Reading the variable makes the compiler unify the types of the assignments above, even if
        # the next statement overwrites the variable.
        self.write(1, f"{name} = {name}")
        self.variables = everything | {name: dtype}

    def update(self, depth):
        row, x = self.random.randrange(len(UPDATES)), self.expression(1)
        column = self.random.choice(["i", "i", "i - 7", "i % 3", "0", *self.counters])
        target = f"bins[{row}, {column}] {UPDATES[row]}"
        self.write(depth, f"{target} rd.uint8({x.kernel})", f"{target} {converted(x, 'u1')}")

    def statements(self, depth, in_loop):
        choose = self.random.choice
        for iteration in range(self.random.randint(1, 3)):
            if len(self.lines) > self.last_line and iteration:
                return
            kind = self.random.randrange(
                10 if depth < 4 and len(self.lines) < self.last_line else 5
            )
            if kind == 0 and self.is_kernel and depth == 1:
                self.retype()
            elif kind == 0 and self.is_kernel:
                self.update(depth)
            elif kind <= 1:
                name = choose(list(self.variables))
                self.store(depth, f"{name} =", self.variables[name])
            elif kind == 2 and self.is_kernel:
                self.store(depth, f"trace[{self.random.randrange(SLOTS)}, i] =", np.dtype("f8"))
            elif kind == 3 and self.is_kernel:
                self.store(
                    depth, f"own[{choose(['i % 4', '2', *self.counters])}] =", np.dtype("i4")
                )
            elif kind <= 4:
                self.write(depth, f"if {(c := self.condition()).kernel}:", f"if {c.twin}:")
                self.leave(depth + 1, in_loop)
            elif kind <= 7:
                self.write(depth, f"if {(c := self.condition()).kernel}:", f"if {c.twin}:")
                self.statements(depth + 1, in_loop)
                if self.random.random() < 0.2:
                    self.leave(depth + 1, in_loop)
                if self.random.random() < 0.5:
                    self.write(depth, "else:")
                    self.statements(depth + 1, in_loop)
            else:
                self.loop(depth, in_loop)

    def leave(self, depth, in_loop):
        """Writes a statement that usually exits the current loop or function."""
        if in_loop and self.random.random() < 0.8:
            self.write(depth, self.random.choice(["break", "continue"]))
        elif self.is_kernel:
            self.write(depth, "return" if self.random.random() < 0.3 else "trace[0, i] += 1")
        else:
            self.store(depth, "return", self.result)

    def loop(self, depth, in_loop):
        k, stop = self.name("k"), self.expression(0)
        bound = self.random.choice(["3", "int(rd.uint8({})) % 4"])
        bounds = bound.format(stop.kernel), bound.replace("rd.uint8({})", converted(stop, "u1"))
        if self.random.random() < 0.6:
            form = self.random.choice(
                ["range({})", "range({}, 0, -1)", "range(1, {} + 1, 2)", "range({}, -1, -2)"]
            )
            self.write(depth, *(f"for {k} in {form.format(b)}:" for b in bounds))
        else:
            self.write(depth, f"{k} = 0")
            self.write(depth, *(f"while {k} < {b}:" for b in bounds))
            self.write(depth + 1, f"{k} += 1")
        self.counters.append(k)
        self.statements(depth + 1, True)
        self.counters.pop()
        if self.random.random() < 0.2:
            self.write(depth, "else:")
            self.statements(depth + 1, in_loop)

    def function(self):
        name, dtypes = self.name("f"), [np.dtype(self.random.choice(DTYPES)) for _ in range(3)]
        self.is_kernel, self.counters, self.result = False, [], dtypes[2]
        self.variables = {"a": dtypes[0], "b": dtypes[1]}
        self.write(0, f"def {name}(a, b):")
        self.write(
            1, f"if a == 77: return rd.{self.result}(1)", f"if a == 77: return np.{self.result}(1)"
        )
        self.last_line = len(self.lines) + 4
        self.statements(1, False)
        self.store(1, "return", self.result)
        self.functions[name] = dtypes

    def kernel(self):
        self.is_kernel, self.counters, self.variables = True, [], {"s": np.dtype("f4")}
        self.write(
            0,
            "def program(out, trace, bins, x0, x1, x2, x3, s, n):",
            "def program(out, trace, bins, x0, x1, x2, x3, s, n, i):",
        )
        self.write(1, "i = rd.global_id(0)", "pass")
        self.write(1, "own = rd.local(4, rd.int32)", "own = np.empty(4, 'i4')")
        self.write(1, "own[0] = own[1] = own[2] = own[3] = 5")
        for nth, dtype in enumerate(self.inputs):
            # Index 0 makes a variable uniform across work-items, and index i makes it vary.
            self.write(1, f"v{nth} = x{nth}[{self.random.choice('i0')}]")
            self.variables[f"v{nth}"] = dtype
        self.last_line = len(self.lines) + 24
        while len(self.lines) < self.last_line:
            self.statements(1, False)
        for nth, name in enumerate([*self.variables, "own[0] + own[1] * own[2] - own[3]"]):
            self.write(1, f"out[{nth}, i] = {name}")


def write_program(seed):
    """Returns the kernel's source, its twin's source, and the dtypes of the four input arrays."""
    writer = ProgramWriter(seed)
    for _ in range(seed % 3):
        writer.function()
    writer.kernel()
    kernel, twin = ("\n".join(side) + "\n" for side in zip(*writer.lines, strict=True))
    return "import math\nimport numpy as np\nimport raddle as rd\n" + kernel, twin, writer.inputs
