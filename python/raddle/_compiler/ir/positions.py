"""Positions in the user's source, for error messages."""

from __future__ import annotations

import linecache
from types import CodeType
from typing import NamedTuple

from raddle._raddle import KernelError


class Position(NamedTuple):
    file: str
    line: int
    function: str
    # The position of the call, if the function was inlined into another.
    caller: Position | None = None

    @classmethod
    def of(cls, code: CodeType) -> Position:
        """The first line of a function."""
        return cls(code.co_filename, code.co_firstlineno, code.co_name)

    def describe(self, message: str) -> str:
        """Returns the message, followed by a traceback from this position through its callers."""
        text = linecache.getline(self.file, self.line).strip()
        message += f'\n  File "{self.file}", line {self.line}, in {self.function}'
        message += f"\n    {text}" if text else ""
        return self.caller.describe(message) if self.caller else message

    def error(self, message: str) -> KernelError:
        return KernelError(self.describe(message))
