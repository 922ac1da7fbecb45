"""Fuzzes the kernel compiler with valid Python that often breaks the kernel language's rules."""

import linecache
import math

import numpy as np
import raddle as rd
from support.oracle import DTYPES

from fuzz.values import EDGES, numbers

ATOMS = [
    "i",
    "i",
    "a",
    "b",
    "n",
    "x[i]",
    "x[a]",
    "y[i, 0]",
    "len(x)",
    "y.shape[1]",
    "0",
    "1",
    "-1",
    "2.5",
    "True",
]
ODD_ATOMS = [
    *map(str, EDGES),
    "1e999",
    "1j",
    "None",
    "x",
    "y[i]",
    "()",
    "'text'",
    "rd",
    "s",
    "s[a]",
    "...",
    "T",
    "y",
    "np.zeros(3)",
    "range(3)",
    "(1, 2)",
    "[]",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "^", "<", "==", "and", "or"]
CALLS = ["-", "~", "abs", "int", "round", "bool", "rd.uint8", "rd.float16", "math.floor"]
EXPRESSIONS = [
    *(f"(@ {op} @)" for op in OPERATORS), *(f"{call}(@)" for call in CALLS), "math.sin(@)",
    "(not @)", "(@ if @ else @)", "min(@, @)", "divmod(@, @)[@]", "(@, @)[@]", "x[@]", "y[@, @]",
    "x.shape[@]", "y[@][@]", "x[@:@]", "rd.atomic.add(x, @, @)", "rd.local_id(@)",
    "math.ldexp(@, @)", "round(@, @)", "(@ < @ < @)", "(b := @)", "y[@]", "y[i]", "y[@, @:]",
    "y[i, ::@]", "(y[i] * @)", "(y[i] + @)[@]", "T[@]", "(@).sum()", "np.max(@)", "np.dot(@, @)",
    "np.array([@, @])", "np.zeros(@)", "np.where(@, @, @)", "np.sort(@)", "(@).T", "len(@)",
    "(@ in @)", "sum(@ for b in @)", "[@ for a in @]", "(lambda b: @)(@)", "(*@, @)", "[@, @]",
]  # fmt: skip
STATEMENTS = [
    "a = @", "b = @", "a += @", "a, b = @, @", "x[@] = @", "x[i] = @", "x[i] = @", "y[@, @] -= @",
    "s = rd.shared(@, rd.int32)", "s = rd.local((@, 2), rd.float32)", "s = y[@]", "s[@] = @", "@",
    "x[i] += @", "x[@] ^= @", "s[@] *= @", "rd.barrier()", "return", "return @", "pass",
    "y[i] = @", "y[@] += @", "y[i, @:] = @", "a, b = @", "a, *b = @", "a = y[i]", "b = y[i] * 2",
    "a[@] = @", "b[@] += @", "assert @", "a = rd.group.sum(@)",
]  # fmt: skip
BLOCKS = ["if @:", "for a in range(min(@, 9)):", "for b in range(-3, 4, @):", "for b in x:"]
BLOCKS += [
    "for a in y[i]:",
    "for a, b in enumerate(@):",
    "for a, b in zip(y[i], @):",
    "for b in (@, @):",
]


def fill(rng, template, depth):
    """Replaces each `@` in `template` with a random expression, nested at most `depth` deep."""

    def expression():
        if depth and rng.random() < 0.5:
            return fill(rng, rng.choice(EXPRESSIONS), depth - 1)
        return rng.choice(ODD_ATOMS if rng.random() < 0.06 else ATOMS)

    first, *rest = template.split("@")
    return first + "".join(expression() + text for text in rest)


def block(rng, depth, in_loop):
    for _ in range(rng.randint(1, 2)):
        if depth and rng.random() < 0.4:
            head = rng.choice(BLOCKS)
            yield fill(rng, head, 2)
            yield from ("    " + line for line in block(rng, depth - 1, in_loop or "for" in head))
        else:
            yield fill(rng, rng.choice(STATEMENTS + ["break", "continue"] * in_loop), 2)


def kernels(rng):
    """A random kernel must either run, or raise an error that names its source file."""
    body = ["i = rd.global_id(0)", "a, b = i, 2", *block(rng, 2, False)]
    lines = ["def k(x, y, n):\n", *(f"    {line}\n" for line in body)]
    scope, source = {"rd": rd, "math": math, "np": np, "T": np.arange(4)}, "".join(lines)
    linecache.cache["fuzzed"] = len(source), None, lines, "fuzzed"
    try:
        exec(compile(source, "fuzzed", "exec"), scope)
    except SyntaxError:
        return
    dtypes = [dtype for dtype in DTYPES if dtype.kind != "c"]
    x, y = (numbers(rng, shape, rng.choice(dtypes)) for shape in [(21,), (21, 3)])
    kernel = rd.kernel(scope["k"])
    try:
        rng.choice([kernel.forall(21), kernel[3, 7]])(x, y, rng.choice([2, 0.5, -(2**63)]))
    except (rd.KernelError, IndexError, ValueError, ArithmeticError, AssertionError) as refusal:
        if "fuzzed" not in str(refusal):
            raise AssertionError(f"the error names no line of\n{source}") from refusal
    except BaseException as fault:
        fault.add_note(source)
        raise
