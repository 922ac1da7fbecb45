"""The disk cache of compiled CPU and GPU kernels: its size, permissions and damaged entries."""

import os
import stat
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.kernel_source import HEADER
from support.processes import python, succeeds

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
        """Runs one distinct kernel for each number, and returns the inode of each cache entry."""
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


def test_only_the_owner_can_access_the_cache(cache):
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


KERNEL = """
    import raddle as rd
    assert rd.vectorize(lambda a: a * 2)(rd.ones(3)).tolist() == [2, 2, 2]
"""


@pytest.mark.parametrize("state", ["unwritable", "full", "corrupt"])
def test_cpu_kernels_work_with_a_broken_cache(tmp_path, state):
    script, cache = tmp_path / "main.py", tmp_path / "cache"
    # Python ignores SIGXFSZ, so a write past this limit fails part-way, as on a full disk.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"
    script.write_text(limit * (state == "full") + textwrap.dedent(KERNEL))
    if state == "unwritable":
        cache.touch()
    for _ in range(2):
        finished = python("-B", script, RADDLE_CACHE_DIR=cache, RADDLE_DEVICE="cpu")
        assert finished.returncode == 0, finished.stderr
        entries = list(cache.glob("cpu/*"))
        assert len(entries) == (state == "corrupt")
        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:-200] + bytes(200))


SUM = "assert (rd.asarray([1, 2]) + 1).tolist() == [2, 3]"


def test_a_damaged_cache_entry_is_only_a_miss(gpu, tmp_path):
    def run():
        succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path)
        (entry,) = (tmp_path / "gpu").iterdir()
        return entry, entry.stat().st_ino

    entry, inode = run()
    assert run() == (entry, inode), "a whole entry is used as it is"
    whole = entry.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-9] + b"x" * 9):
        entry.write_bytes(damaged)
        run()
        assert entry.read_bytes() != damaged


def test_processes_may_fill_the_cache_at_once(gpu, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path), range(4)
            )
        )
    assert len(list((tmp_path / "gpu").iterdir())) == 1


def test_gpu_kernels_work_with_an_unwritable_cache(gpu, tmp_path):
    (tmp_path / "file").touch()
    succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path / "file")


def test_the_cache_follows_callees_and_survives_damage(tmp_path, device):
    script = (
        "import helper\n@rd.kernel\ndef k(x): x[0] = helper.value()\n"
        "x = rd.zeros(1)\nk.forall(1)(x)\nprint(x.item())"
    )
    (tmp_path / "main.py").write_text(HEADER + script)

    def run(value):
        (tmp_path / "helper.py").write_text(f"def value(): return {value}\n")
        finished = python(
            "-B", tmp_path / "main.py", RADDLE_CACHE_DIR=tmp_path / "cache", RADDLE_DEVICE=device
        )
        assert finished.stdout == f"{value}.0\n", finished.stderr
        return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]

    first = run(1)
    assert len(run(2)) == len(first) + 1
    for entry in first:
        entry.write_bytes(entry.read_bytes()[:-9])
    assert len(run(1)) == len(first) + 1
