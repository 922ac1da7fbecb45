"""``GpuArray.flags``."""

import raddle as rd

_SHORT = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "W": "writeable",
    "B": "behaved",
    "O": "owndata",
    "A": "aligned",
    "X": "writebackifcopy",
    "U": "updateifcopy",
    "CA": "carray",
    "FA": "farray",
}
_SHOWN = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")


class flags:
    """As in pygpu, every array counts as owning its data."""

    def __init__(self, array: rd.Array) -> None:
        c, f, writeable = array.flags.c_contiguous, array.flags.f_contiguous, array.flags.writeable
        self.c_contiguous = self.contiguous = c
        self.f_contiguous = self.fortran = f
        self.writeable = self.behaved = writeable
        self.owndata = self.aligned = True
        self.writebackifcopy = self.updateifcopy = False
        self.forc, self.fnc = f or c, f and not c
        self.carray, self.farray = writeable and c, writeable and self.fnc
        self.num = c | f << 1 | 1 << 8 | writeable << 10

    def __getitem__(self, key: str) -> bool:
        name = _SHORT.get(key) or (key.lower() if key.isupper() and key != "NUM" else "")
        if name not in vars(self):
            raise KeyError(f"Unknown flag {key!r}")
        return bool(getattr(self, name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, flags) and self.num == other.num

    def __repr__(self) -> str:
        return "\n".join(f" {name} : {self[name]}" for name in _SHOWN)
