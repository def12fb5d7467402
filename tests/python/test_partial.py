"""A write changes what it names."""

import numpy as np
import pytest

import hamdex

# The first count shares a commit, and the second takes a load or a transaction.
COUNTS = [3, 3000]


def filled(count):
    index = hamdex.Index.create("clips.hdx", multi=True, attributes=["owner", "state"])
    ids = np.arange(count)
    index.add(ids, ids, attributes={"owner": ids % 2, "state": 1}, data=[b"kept"] * count)
    return index, ids


def parts(reader, id):
    attributes = {name: int(values[0]) for name, values in reader.attributes([id]).items()}
    return reader.fingerprints(id), attributes, reader.data([id])[0]


@pytest.mark.parametrize("count", COUNTS)
def test_update_changes_what_it_names(folder, count):
    index, ids = filled(count)
    assert index.update(ids, attributes={"state": ids + 5}) == count
    assert parts(index, 1) == ([1], {"owner": 1, "state": 6}, b"kept")
    index.update(ids, data=[b"", b"new", *[None] * (count - 2)])
    assert index.data([0, 1, 2]) == [b"", b"new", b"kept"]

    with pytest.raises(KeyError, match=str(count)):
        index.update([*ids, count], attributes={"state": 0}, data=b"")
    assert parts(index, 2) == ([2], {"owner": 0, "state": 7}, b"kept")

    assert index.update(where={"owner": 1}, attributes={"state": -1}, data=b"odd") == count // 2
    assert parts(index, 1) == ([1], {"owner": 1, "state": -1}, b"odd")
    assert index.update({0, 2}, {"owner": 9}) == 2
    assert index.attributes([0, 1, 2])["owner"].tolist() == [9, 1, 9]


@pytest.mark.parametrize("count", COUNTS)
def test_add_keeps_what_it_does_not_give(folder, count):
    index, ids = filled(count)
    index.add(ids + 100, ids, attributes={"state": 2})
    index.add(ids + 200, ids, append=True)
    assert parts(index, 1) == ([101, 201], {"owner": 1, "state": 2}, b"kept")
    index.add(ids, ids, data=[b"", *[None] * (count - 1)])
    assert index.data([0, 1]) == [b"", b"kept"]
    index.add(ids, 1, data=b"one for all frames")
    assert parts(index, 1) == (ids.tolist(), {"owner": 1, "state": 2}, b"one for all frames")

    with pytest.raises(ValueError, match=f'"owner" is missing, which the new id "{count}"'):
        index.add(ids + 300, ids + 1, attributes={"state": 3})
    assert parts(index, 2) == ([2], {"owner": 0, "state": 2}, b"kept")


def test_a_transaction_reads_and_gathers(folder):
    index, _ = filled(3)
    with index.transaction() as tx:
        tx.add([10], 1)
        tx.add([11, 12], 1)
        tx.add([20], 2, append=True)
        tx.update([1], attributes={"state": tx.attributes([1])["state"] + 1})
        with pytest.raises(KeyError):
            tx.update([1, 7], data=b"")
        with pytest.raises(ValueError, match="'owner' is missing, which the new id 7"):
            tx.add([1, 2], [0, 7])
        assert parts(tx, 1) == ([10, 11, 12], {"owner": 1, "state": 2}, b"kept")
        assert index.fingerprints(1) == [1]
    assert [index.fingerprints(id) for id in index] == [[0], [10, 11, 12], [2, 20]]


@pytest.mark.parametrize("count", COUNTS)
def test_one_tenants_copy_does_not_reject_anothers(folder, count):
    index, ids = filled(count)
    theirs = {"attributes": {"owner": 0, "state": 0}}
    assert not index.add_unless_near(ids, 0, **theirs).any()
    added = index.add_unless_near(ids, 0, where={"owner": 0}, **theirs)
    assert added.tolist() == (ids % 2 == 1).tolist()
    with index.transaction() as tx:
        assert tx.add_unless_near([0], 0, [0], exclude=[0]).all()


def test_matched_counts_different_fingerprints_on_both_sides(folder):
    with hamdex.Index.create("videos.hdx", ids="text", multi=True) as index:
        index.add([0, 0xFF, 0xFF00], "film")
        index.add([0, 0xFE, 0xFF01], "copy")
        index.add([0, 1, 2], "fade")
        assert len(index.pairs(1)[0]) == 3
        pairs = index.pairs(radius=1, matched=2)
        assert [column.tolist() for column in pairs] == [["copy"], ["film"], [0]]
        assert [group.tolist() for group in index.clusters(1, matched=3)] == [["copy", "film"]]
        with pytest.raises(ValueError, match="at least 1"):
            index.clusters(1, matched=0)


def test_what_makes_no_sense_is_refused(folder):
    with hamdex.Index.create("plain.hdx", attributes=["state"]) as index:
        index.add([1, 2], attributes={"state": 0})
        for error, cause, call in [
            (ValueError, "multi=True", lambda: index.add([3], [0], append=True)),
            (TypeError, "attributes or data", lambda: index.update([0])),
            (TypeError, "ids or a condition", lambda: index.update(data=b"")),
            (TypeError, "no order", lambda: index.update({0, 1}, {"state": [1, 2]})),
            (ValueError, "2 ids", lambda: index.update([0, 1], {"state": [1]})),
            (ValueError, "no attribute 'stat'", lambda: index.update([0], {"stat": 1})),
        ]:
            with pytest.raises(error, match=cause):
                call()
