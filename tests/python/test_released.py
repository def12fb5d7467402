"""The names and keywords of the second release, which every later one must still take."""

import inspect

import pytest

import hamdex
import hamdex.spark

SEARCH = "only=None, exclude=None, progress=False"
READER = {
    "close": "",
    "get": "id, default=None",
    "keys": "",
    "items": "",
    "preload": "",
    "nearest": f"queries, k=10, *, {SEARCH}",
    "within": f"queries, radius, *, {SEARCH}",
    "pairs": f"radius, *, against=None, {SEARCH}",
    "clusters": f"radius, *, {SEARCH}",
}
LIMITS = "memory=1 << 30, threads=None"
METHOD = "ngram=3, prefer='first', against=None, against_only=False"
COLUMNS = "id='id', fingerprint='fingerprint'"
SIGNATURES = {
    **{f"{kind}.{name}": own for kind in ["Index", "Snapshot"] for name, own in READER.items()},
    "Index.create": f"path, bits=64, *, ids='number', tables=None, recipe=None, {LIMITS}",
    "Index.open": f"path, *, read_only=False, verify=False, {LIMITS}",
    "Index.snapshot": "",
    "Index.add": "fingerprints, ids=None, *, progress=False",
    "Index.remove": "ids",
    "Index.transaction": "",
    "Index.backup": "path, *, progress=False",
    "Index.compact": "*, progress=False",
    "Transaction.add": "fingerprints, ids=None",
    "Transaction.remove": "ids",
    "Transaction.get": "id",
    "check": "path, *, progress=False",
    "fingerprint": "texts, bits=None, recipe='word-pairs', *, mask=False, threads=None, "
    "progress=False",
    "dedup": f"texts, jaccard=0.7, *, {METHOD}, {LIMITS}, progress=False",
    "dedup_files": f"paths, output=None, jaccard=0.7, *, {METHOD}, audit=None, text_fields=(), "
    "id_field=None, include=(), lines=False, jsonl=False, csv=False, hidden=False, "
    f"encoding=None, skip_invalid=False, {LIMITS}, progress=False",
    "DedupResult": "keep, leader, similarity, skipped, capped",
    "spark.dedup": f"documents, jaccard=0.7, *, {METHOD}, id='id', text='text', partitions=None",
    "spark.build": f"entries, path, shards=8, *, {COLUMNS}, tables=None, memory=1 << 30",
    "spark.fingerprint": "documents, bits=None, recipe='word-pairs', *, id='id', text='text'",
    "spark.pairs": f"entries, radius=3, *, {COLUMNS}, partitions=None",
    "spark.nearest": f"queries, path, k=10, *, {COLUMNS}, memory=1 << 30",
    "spark.within": f"queries, path, radius=3, *, {COLUMNS}, memory=1 << 30",
}
MAPPING = "__len__ __getitem__ __contains__ __iter__ __enter__ __exit__ bits ids tables recipe"
ATTRIBUTES = {
    "Index": f"{MAPPING} path read_only",
    "Snapshot": MAPPING,
    "Transaction": "__contains__",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_released_call_still_binds(name):
    then = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    now = dict(inspect.signature(eval(f"hamdex.{name}")).parameters)
    now.pop("self", None)
    positional = [own for own in then.values() if own.kind != own.KEYWORD_ONLY]
    for old, new in zip(positional, now.values(), strict=False):
        assert (new.name, new.kind) == (old.name, old.kind)
    for old in then.values():
        assert now.pop(old.name).default == old.default or old.default is old.empty
    assert all(added.default is not added.empty for added in now.values())


def test_every_released_name_is_there():
    for kind, names in ATTRIBUTES.items():
        assert set(names.split()) <= set(dir(getattr(hamdex, kind)))
    errors = ["ClosedError", "DamagedError", "LockedError"]
    assert all(issubclass(getattr(hamdex, name), hamdex.Error) for name in errors)
    exported = {name.split(".")[0] for name in SIGNATURES} - {"spark"}
    assert {*exported, *errors, "Error", "__version__"} <= set(hamdex.__all__)
    on_spark = {name.removeprefix("spark.") for name in SIGNATURES if name.startswith("spark.")}
    assert on_spark <= set(hamdex.spark.__all__)
