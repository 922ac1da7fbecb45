"""The disk cache that the CPU's and the GPUs' kernels share: its size, and who may write it."""

import os
import stat

import pytest
from support.processes import python

PROGRAM = """
import sys
import raddle as rd

def adder(number):
    @rd.kernel
    def add(x):
        x[0] += number
    return add

for number in map(int, sys.argv[1:]):
    x = rd.zeros(1, "i8")
    adder(number).forall(1)(x)
    assert x.item() == number
"""


class Cache:
    def __init__(self, folder, device):
        self.root, self._program, self._device = folder / "cache", folder / "main.py", device
        self._program.write_text(PROGRAM)

    def run(self, *numbers, **environment):
        """Runs a kernel for each number, and returns the entries with their inodes."""
        environment |= {"RADDLE_DEVICE": self._device, "RADDLE_CACHE_DIR": self.root}
        finished = python(self._program, *map(str, numbers), **environment)
        assert finished.returncode == 0, finished.stderr
        return {entry: entry.stat().st_ino for entry in self.root.glob("*/*")}


@pytest.fixture
def cache(tmp_path, device):
    return Cache(tmp_path, device)


def mark_unread(entries):
    for entry in entries:
        os.utime(entry, (1, 1))


def test_only_its_owner_can_enter_it(cache):
    (entry,) = cache.run(1)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (cache.root, entry.parent, entry)]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("mode", [0o775, 0o757], ids=["group", "everyone"])
def test_a_folder_that_others_can_write_is_not_used(cache, mode):
    (entry,) = entries = cache.run(1)
    for folder in (cache.root, entry.parent):
        folder.chmod(mode)
        mark_unread(entries)
        assert cache.run(1, 2) == entries
        assert entry.stat().st_mtime == 1
        folder.chmod(0o700)
    assert cache.run(1) == entries
    assert entry.stat().st_mtime > 1, "a read is recorded in this time"


def test_an_entry_that_others_could_have_written_is_replaced(cache):
    (entry,) = cache.run(1)
    entry.chmod(0o666)
    cache.run(1)
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600
    if os.geteuid() == 0:
        os.chown(entry, 12345, -1)
        cache.run(1)
        assert entry.stat().st_uid == 0


def test_the_least_recently_used_entries_make_room(cache):
    (used,) = cache.run(11)
    unused = cache.run(12, 13).keys() - {used}
    notes = used.parent / "notes.txt"
    notes.write_text("not an entry")
    mark_unread([*unused, notes])
    os.utime(used, (0, 0))
    limit = int(3.5 * used.stat().st_size)
    kept = cache.run(11, 14, 15, RADDLE_CACHE_BYTES=limit).keys()
    assert {used, notes} <= kept
    assert not unused & kept
    assert sum(entry.stat().st_size for entry in kept - {notes}) <= limit


def test_a_limit_of_zero_stores_nothing(cache):
    assert not cache.run(1, RADDLE_CACHE_BYTES=0)


def test_a_limit_must_be_a_number():
    finished = python("-c", "import raddle", RADDLE_CACHE_BYTES="1G")
    assert 'RADDLE_CACHE_BYTES: "1G" is not a number of bytes' in finished.stderr
