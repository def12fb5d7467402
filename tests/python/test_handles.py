"""Transactions, snapshots, errors, threads, signals and other processes."""

import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hamdex
from support import prose


@pytest.fixture
def index(folder):
    with hamdex.Index.create(folder / "a.hdx") as index:
        index.add([10, 11, 12])
        yield index


def test_it_reads_as_a_mapping(index):
    assert (len(index), index.get(1), index.get(7), index[2]) == (3, 11, None, 12)
    assert [id in index for id in [1, np.uint64(1), 7, -1, "1"]] == [True, True] + [False] * 3
    assert dict(index) == {0: 10, 1: 11, 2: 12} and index.get(7, 5) == 5
    with pytest.raises(KeyError):
        index[7]
    index.add(np.zeros(10_000, np.uint64))
    assert list(index) == list(range(10_003))
    assert repr(index).endswith("a.hdx': 10,003 entries of 64 bits, number ids>")


def test_a_transaction_is_all_or_nothing_and_a_snapshot_stays(index):
    with hamdex.Index.open("a.hdx", read_only=True) as reader, index.snapshot() as before:
        with pytest.raises(KeyError), index.transaction() as transaction:
            transaction.remove([0, 1])
            raise KeyError
        with index.transaction() as transaction:
            assert (transaction.add(13).tolist(), transaction.add(14).tolist()) == ([3], [4])
            assert transaction.remove([0, 0, 9]) == 1
            assert transaction.get(3) == 13 and 0 not in transaction
            assert list(index) == list(reader) == [0, 1, 2]
            with pytest.raises(hamdex.Error, match="already writing"):
                index.add(1)
        assert list(index) == list(reader) == [1, 2, 3, 4]
        assert reader.within(13, 0)[2].tolist() == [3]
        assert list(before) == [0, 1, 2]
    index.compact()
    index.backup("b.hdx")
    hamdex.check("b.hdx")
    with hamdex.Index.open("b.hdx") as copy:
        assert list(copy.items()) == list(index.items())


def test_queries_in_a_burst_see_each_commit_and_hold_up_no_compaction(index):
    with hamdex.Index.open("a.hdx", read_only=True) as reader:
        for value in range(1, 30):
            for handle in [index, reader] * 10:
                assert len(handle.within(value << 32, 0)[2]) == 0
            added = index.add(value << 32)
            assert index.within(value << 32, 0)[2] == reader.within(value << 32, 0)[2] == added
        index.compact()


def test_a_call_that_fails_halfway_is_never_committed(folder):
    with hamdex.Index.create("a.hdx", ids="text") as index:
        with pytest.raises(hamdex.ClosedError), index.transaction() as transaction:
            with pytest.raises(ValueError):
                transaction.add([1, 2], ["a", "b" * 20_000])
        assert len(index) == 0


def test_a_load_returns_the_numbers_that_it_got_beside_another_writer(index):
    def write_meanwhile(stage, done, total):
        if stage == "reading" and len(other) == 3:
            assert other.add(0xFFFF).tolist() == [3]

    with hamdex.Index.open("a.hdx", wait=0) as other:
        ids = index.add(np.arange(50_000, dtype=np.uint64), progress=write_meanwhile)
    assert ids.tolist() == list(range(4, 50_004))
    assert (index.get(3), index.get(50_003)) == (0xFFFF, 49_999)
    with pytest.raises(ValueError, match="wait"):
        hamdex.Index.open("a.hdx", wait=-1)


def test_closing_lets_go_of_the_file(index):
    snapshot = index.snapshot()
    entries = index.items()
    with hamdex.Index.open("a.hdx") as other, pytest.raises(hamdex.Error, match="snapshot"):
        other.compact()
    index.close()
    for use in [index.__len__, lambda: index.add(1), snapshot.preload, lambda: next(entries)]:
        with pytest.raises(hamdex.ClosedError):
            use()
    assert repr(index).endswith("closed>")
    hamdex.Index.open("a.hdx").close()


@pytest.mark.parametrize("in_transaction", [False, True])
def test_closing_among_small_writes_loses_none_and_frees_the_file(index, in_transaction):
    def add_until_closed():
        for count in itertools.count():
            try:
                index.add(1)
            except hamdex.ClosedError:
                return count
            has_added.set()

    has_added = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        adding = [pool.submit(add_until_closed) for _ in range(4)]
        has_added.wait()
        if in_transaction:
            with pytest.raises(hamdex.ClosedError), index.transaction():
                index.close()
        else:
            index.close()
        with hamdex.Index.open("a.hdx") as reopened:
            assert len(reopened) == 3 + sum(future.result() for future in adding)


def test_no_write_to_a_file_that_is_gone_passes_for_durable(index, folder):
    index.backup("b.hdx")
    with pytest.raises(hamdex.Error, match="deleted"), index.transaction() as transaction:
        transaction.add(1)
        (folder / "a.hdx").unlink()
    (folder / "b.hdx").rename("a.hdx")
    for use in [lambda: index.add(1), lambda: index.remove(0), lambda: index.backup("c.hdx")]:
        with pytest.raises(hamdex.Error, match="replaced"):
            use()
    assert list(index) == [0, 1, 2, 3]


def test_errors_are_those_that_python_users_expect(index, folder):
    with pytest.raises(FileNotFoundError, match="b.hdx"):
        hamdex.Index.open("b.hdx")
    with pytest.raises(FileExistsError):
        hamdex.Index.create("a.hdx")
    for wrong in [{"bits": 100}, {"bits": -8}, {"tables": 9}, {"ids": "str"}, {"memory": -1}]:
        with pytest.raises(ValueError):
            hamdex.Index.create("b.hdx", **wrong)
    for wrong in [lambda: index.nearest(1, -1), lambda: index.within(1, 65)]:
        with pytest.raises(ValueError):
            wrong()
    with pytest.raises(hamdex.Error, match="read-only"):
        hamdex.Index.open("a.hdx", read_only=True).add(1)
    index.backup("c.hdx")
    whole = (folder / "c.hdx").read_bytes()
    (folder / "c.hdx").write_bytes(whole[:4096] + b"\3" * (len(whole) - 4096))
    with pytest.raises(hamdex.DamagedError):
        hamdex.Index.open("c.hdx", verify=True)


def test_threads_share_an_index(index):
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: (index.add(n << 32)[0], index.within(n << 32, 0)[2]), range(40))
        assert all([added] == ids.tolist() for added, ids in found)
    assert len(index) == 43


def test_calls_that_overlap_lose_nothing(index):
    def meddling():
        with pytest.raises(hamdex.Error, match="in use"):
            transaction.add(1)
        yield 2

    def slow():
        started.set()
        yield from range(200_000)

    with index.transaction() as transaction:
        transaction.add(meddling())
    started = threading.Event()
    threading.Thread(target=index.add, args=[slow()]).start()
    started.wait()
    index.close()
    assert len(hamdex.Index.open("a.hdx", read_only=True)) == 200_004


def test_without_the_map_a_cut_file_gives_an_error(index):
    index.add(np.arange(50_000, dtype=np.uint64) * 0x9E3779B97F4A7C15)
    index.close()
    with hamdex.Index.open("a.hdx", read_only=True, map=False) as opened:
        with pickle.loads(pickle.dumps(opened)) as reader, reader.snapshot() as view:
            os.truncate("a.hdx", 4096)
            with pytest.raises(hamdex.Error, match="damaged"):
                view.nearest(0, 1)


def nearest_id(index):
    return index.nearest(11, 1)[1].item()


def test_a_read_only_index_goes_to_other_processes(index):
    with pytest.raises(TypeError, match="read_only"):
        pickle.dumps(index)
    with hamdex.Index.open("a.hdx", read_only=True) as reader:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.map(nearest_id, [reader]) == [1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_a_handle_works_or_raises(index):
    def in_child():
        assert nearest_id(reader) == 1
        for use in [index.__len__, lambda: index.add(1), snapshot.__len__, lambda: writer.add(1)]:
            with pytest.raises(hamdex.Error, match="fork"):
                use()
        index.close()
        reader.close()

    with hamdex.Index.open("a.hdx", read_only=True) as reader, reader.snapshot() as snapshot:
        with index.transaction() as writer:
            writer.add(99)
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            child.start()
            child.join(120)
            assert child.exitcode == 0
            with hamdex.Index.open("a.hdx", wait=0) as other, pytest.raises(hamdex.LockedError):
                other.add(1)
        assert (len(snapshot), len(reader)) == (3, 4)
    hamdex.check("a.hdx")


def endless():
    text = prose(0)
    while True:
        yield text


# Each would take seconds at the least.
JOBS = {
    "nearest": lambda index, many: index.nearest(np.tile(many, 10), 50),
    "pairs": lambda index, many: index.pairs(17),
    "clusters": lambda index, many: index.clusters(17),
    "dedup": lambda index, many: hamdex.dedup(endless()),
    "fingerprint": lambda index, many: hamdex.fingerprint(endless()),
}


@pytest.mark.parametrize("job", JOBS)
def test_ctrl_c_ends_long_work_while_other_threads_run(index, job):
    many = np.random.default_rng(0).integers(1 << 64, size=1_000_000, dtype=np.uint64)
    index.add(many)
    # The timer's thread can only run if the GIL is released.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        JOBS[job](index, many)
    assert len(index) == len(many) + 3


def test_an_interrupted_load_leaves_the_index_as_it_was(index, capsys):
    def interrupt(stage, done, total):
        if stage == "writing":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        index.add(np.arange(5_000_000, dtype=np.uint64) * 0x9E3779B97F4A7C15, progress=interrupt)
    hamdex.check("a.hdx")
    assert index.add(1).tolist() == [3] and len(index) == 4
    index.nearest(range(100), progress=True)
    assert "searching 100%" in capsys.readouterr().err


def test_an_interrupted_compaction_that_waits_cancels_no_other_write(index):
    def hold_up(stage, done, total):
        # Only now does the load have the turn.
        if stage == "writing":
            has_begun.set()
            is_interrupted.wait(5)

    has_begun = threading.Event()
    is_interrupted = threading.Event()
    many = np.arange(3_000_000, dtype=np.uint64) * 0x9E3779B97F4A7C15
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(index.add, many, progress=hold_up)
        has_begun.wait()
        # The index beneath must be safe by itself, since Ctrl-C can cut short the Python around it.
        for compact in [index.compact, lambda: index._source.compact(None)]:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                compact()
        is_interrupted.set()
        assert len(load.result()) == len(index) - 3 == len(many)


def in_a_transaction(index):
    with index.transaction():
        pass


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "write", [lambda index: index.add(1), in_a_transaction, hamdex.Index.compact]
)
def test_ctrl_c_at_any_call_frees_the_turn(index, write):
    def interrupt(frame, event, argument):
        # These are the moments at which Python runs a signal's handler.
        if event in ("call", "c_return") and next(moments) == chosen:
            raise KeyboardInterrupt

    # An interactive session keeps the last exception, and with it every frame.
    exceptions = []
    for chosen in itertools.count():  # noqa: B007
        moments = itertools.count()
        try:
            sys.setprofile(interrupt)
            write(index)
            sys.setprofile(None)
            # Python drops an exception that is raised in a weak reference's callback.
            if next(moments) <= chosen:
                break
        except KeyboardInterrupt as exception:
            exceptions.append(exception)
        other = threading.Thread(target=index.remove, args=[99], daemon=True)
        other.start()
        other.join(5)
        assert not other.is_alive()
    assert len(exceptions) > 5
