"""What befalls an index from outside is an exception, and never the end of the process."""

import fcntl
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import hamdex

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they look at signals and locks")

VALUES = np.random.default_rng(0).integers(0, 1 << 63, 20_000, dtype=np.uint64)


@pytest.fixture
def live(folder):
    for name, values in [("live.hdx", VALUES), ("other.hdx", ~VALUES)]:
        with hamdex.Index.create(name) as index:
            index.add(values)
    return folder / "live.hdx"


def python(*lines):
    script = "\n".join(["import faulthandler, mmap, os, signal, hamdex", *lines])
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize(
    "mishap", ["os.truncate('live.hdx', 8192)", "os.system('cp other.hdx live.hdx')"]
)
def test_a_file_that_changes_under_a_held_snapshot_gives_an_error(live, mishap):
    done = python(
        "faulthandler.enable()",
        "index = hamdex.Index.open('live.hdx', read_only=True)",
        "held = index.snapshot()",
        "held.nearest(0, 20_000)",
        mishap,
        "held.nearest(0, 20_000)",
    )
    assert done.returncode == 1
    assert "DamagedError" in done.stderr


def test_a_reader_whose_file_was_overwritten_can_reopen_it(live):
    with hamdex.Index.open(live, read_only=True) as index:
        assert index.get(5) == VALUES[5]
        shutil.copyfile("other.hdx", live)
        assert index.is_replaced
        with pytest.raises(hamdex.DamagedError):
            index.get(5)
        index.reopen()
        assert index.get(5) == ~VALUES[5]


FOREIGN_FAULT = [
    "file = open('foreign', 'w+b')",
    "file.truncate(1 << 20)",
    "mapped = mmap.mmap(file.fileno(), 0)",
    "file.truncate(0)",
    "mapped[8192]",
]
OPEN = "index = hamdex.Index.open('live.hdx'); index.nearest(0, 1)"


def test_a_signal_that_is_not_ours_reaches_the_handler_before_ours(live):
    assert python(OPEN, *FOREIGN_FAULT).returncode == -signal.SIGBUS
    assert python(OPEN, "signal.raise_signal(signal.SIGBUS)").returncode == -signal.SIGBUS

    traced = python("faulthandler.enable()", OPEN, *FOREIGN_FAULT)
    assert traced.returncode == -signal.SIGBUS
    assert "Fatal Python error: Bus error" in traced.stderr

    handler = "signal.signal(signal.SIGBUS, lambda *_: print('seen'))"
    assert python(handler, OPEN, "os.kill(os.getpid(), signal.SIGBUS)").stdout == "seen\n"


@pytest.mark.parametrize("is_mapped", [True, False])
def test_only_the_map_installs_a_handler(live, is_mapped):
    done = python(
        f"hamdex.Index.open('live.hdx', map={is_mapped}).nearest(0, 1)",
        "print(open('/proc/self/status').read().split('SigCgt:')[1].split()[0])",
    )
    assert int(done.stdout, 16) >> (signal.SIGBUS - 1) & 1 == is_mapped


@pytest.mark.parametrize(
    "call",
    [
        len,
        lambda index: index.within(np.zeros(8, np.uint8), 3),
        lambda index: index.nearest(VALUES[:100], 1),
        lambda index: index.add(7),
    ],
)
def test_ctrl_c_ends_a_wait_for_a_stopped_process(live, call):
    with hamdex.Index.open(live) as index, open(live, "r+b") as holder:
        # This is the lock on redb's header.
        fcntl.lockf(holder, fcntl.LOCK_EX, 320)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            call(index)
        fcntl.lockf(holder, fcntl.LOCK_UN, 320)
    with hamdex.Index.open(live) as index:
        assert len(index) == len(VALUES)


def test_a_merge_that_meets_damage_is_told_and_ends_the_writing(live):
    stored = Path(live).read_bytes()
    live.write_bytes(stored.replace(VALUES[10_000].tobytes(), b"damaged!"))
    with hamdex.Index.open(live) as index, hamdex.Index.open(live, read_only=True) as reader:
        assert index.merge_failure is None
        index.add(~VALUES)
        assert "damaged" in index.merge_failure
        assert reader.merge_failure == index.merge_failure
        with pytest.raises(hamdex.DamagedError):
            index.add(7)


@pytest.mark.parametrize("tables", [0, 8])
def test_an_index_that_exists_must_have_the_tables_that_are_asked_for(live, tables):
    with pytest.raises(ValueError, match=f"has 4 tables, not {tables}"):
        hamdex.Index.open_or_create(live, tables=tables)
    hamdex.Index.open_or_create(live, tables=4).close()
