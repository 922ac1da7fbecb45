"""Parses the PTX that NVRTC writes."""

import re

_IGNORED = re.compile(r"//.*|\.(?:version|target|address_size|pragma|loc|file)\s.*")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<header>(?:\.\w+\s+)*\.(?:entry|func)\b[^{;]*[{;])
      | (?P<brace>[{}])
      | (?P<label>[$\w]+)\s*:(?!:)
      | (?P<statement>[^;]+);
    )""",
    re.VERBOSE,
)
_FUNCTION_NAME = re.compile(r"\.(?:entry|func)\s*(?:\([^)]*\))?\s*([$\w]+)")
_VARIABLE = re.compile(r"(?s)\.([usbf]\d+)\s[^=]*?([$\w]+)\s*(?:\[(\d*)\])?\s*(?:=\s*(.*))?$")
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\s*(\{[^}]*\}|\([^)]*\)|[^,]+)")
_TYPES = {"pred", "bf16", "f16x2", "bf16x2"} | {
    k + n for k in "usbf" for n in ("8", "16", "32", "64")
}


class UnsupportedError(Exception):
    """The PTX uses something that the stand-in does not implement."""


class Variable:
    """A variable or parameter in memory, such as `.shared .align 4 .b8 tile[64]`."""

    def __init__(self, text):
        match = _VARIABLE.search(text)
        if not match:
            raise UnsupportedError(text)
        self.type, self.name, count, values = match.groups()
        words = text.split()
        self.is_extern = ".extern" in words
        self.space = next(w[1:] for w in words if w not in (".extern", ".visible", ".weak"))
        self.values = split_list(values) if values else []
        self.count = int(count or len(self.values) or 1)
        item_size = int(self.type[1:]) // 8
        self.size = self.count * item_size
        self.alignment = item_size
        # After `.ptr`, an alignment describes what the parameter points to.
        if ".align" in words and ".ptr" not in words:
            self.alignment = int(words[words.index(".align") + 1])


class Registers:
    """A declaration such as `.reg .b32 %r<3>`, which declares %r0, %r1 and %r2."""

    def __init__(self, text):
        self.names = []
        for name, count in re.findall(r"(?<![.\w])([%$\w]+)(?:<(\d+)>)?", text):
            self.names += [f"{name}{k}" for k in range(int(count))] if count else [name]


class Instruction:
    """For example `@%p1 add.rn.f32 %f1, %f2, %f3`: a guard, an opcode, modifiers and operands."""

    def __init__(self, text):
        self.text = text
        self.guard, name, operands = _INSTRUCTION.match(text).groups()
        self.opcode, *self.modifiers = name.split(".")
        self.operands = [operand.strip() for operand in _OPERAND.findall(operands)]
        self.types = [modifier for modifier in self.modifiers if modifier in _TYPES]
        self.type = self.types[-1] if self.types else "b32"

    def has(self, modifier):
        return modifier in self.modifiers

    def choose(self, table):
        """The entry for the first modifier that is in `table`, or None."""
        return next((table[modifier] for modifier in self.modifiers if modifier in table), None)


class Label:
    def __init__(self, name):
        self.name = name


class Function:
    """A kernel or a device function. Its return values come first among its parameters."""

    def __init__(self, header):
        self.name = _FUNCTION_NAME.search(header)[1]
        self.is_kernel = ".entry" in header
        self.parameters = [Variable(text) for text in re.findall(r"\.param[^,)]*", header)]
        self.max_threads = 0
        if bounds := re.search(r"\.(?:max|req)ntid\s+([\d, ]+)", header):
            self.max_threads = 1
            for length in split_list(bounds[1]):
                self.max_threads *= int(length)
        # Statements and braces, or None for a declaration.
        self.body = ["{"] if header.endswith("{") else None
        # The labels of each indirect branch, by the name of their list.
        self.branch_targets = {}


def split_list(text):
    """The items of `{a, b}` or `(a, b)`. A lone operand is a list of one."""
    return [item.strip() for item in text.strip("{}() \n\t").split(",") if item.strip()]


def parse(ptx):
    """The module's variables and functions, in order."""
    items, depth = [], 0
    for token in _TOKEN.finditer(_IGNORED.sub("", ptx)):
        text = token[token.lastgroup].strip()
        if token.lastgroup == "header":
            items.append(Function(text))
            depth = int(text.endswith("{"))
        elif depth == 0:
            items.append(Variable(text))
        elif token.lastgroup == "brace":
            items[-1].body.append(text)
            depth += 1 if text == "{" else -1
        elif token.lastgroup == "label":
            items[-1].body.append(Label(text))
        elif text:
            _add_statement(items[-1], text)
    return items


def _add_statement(function, text):
    if text.startswith(".branchtargets"):
        name = function.body.pop().name
        function.branch_targets[name] = split_list(text.removeprefix(".branchtargets"))
    elif text.startswith(".reg"):
        function.body.append(Registers(text))
    elif text.startswith("."):
        function.body.append(Variable(text))
    else:
        function.body.append(Instruction(text))
