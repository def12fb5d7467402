"""The Rust side of the package. It takes inputs only in the forms that `_columns` gives them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from ._arguments import Blueprint, OverlapRule, Resources
from ._columns import Feed
from ._rows import Extras, Manner

_Packed: TypeAlias = int | NDArray[np.uint64] | NDArray[np.uint8]
_Ids: TypeAlias = NDArray[np.uint64] | list[str]
_Reporter: TypeAlias = Callable[[str, int, int | None], object] | None
_Filter: TypeAlias = Filter | None
_Extras: TypeAlias = Extras | None
_Method: TypeAlias = Mapping[str, object]
_Words: TypeAlias = NDArray[np.uint64]
_Crowds: TypeAlias = list[tuple[int, int, _Words]]

@type_check_only
class _Info:
    """What an index holds at one commit."""

    entries: int
    bits: int
    has_text_ids: bool
    tables: int
    recipe: str | None
    is_multi: bool
    attributes: list[str]

@type_check_only
class _Added:
    """What became of the rows of one call."""

    first_number: int
    """Where the numbers start that were given out as ids."""
    are_added: NDArray[np.bool_]
    repeated: int
    """The rows that replace an earlier one."""

@type_check_only
class _Fingerprinted:
    packed: NDArray[np.uint8]
    """The bytes one after another, with zeros for a text that has no fingerprint."""
    are_present: NDArray[np.bool_]
    bits: int

@type_check_only
class _Found:
    """An array for each field of the passages, and the counts of the search."""

    text: NDArray[np.int64]
    reference: NDArray[np.int64]
    coverage: NDArray[np.float64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    texts_searched: int
    too_short: int
    too_common: int
    with_short_value: int

@type_check_only
class _Decided:
    leader: NDArray[np.int64]
    similarity: NDArray[np.float64]
    skipped: int
    capped: int
    spared: int
    remembered: list[str]
    too_large: list[int]

@type_check_only
class _Cleaned:
    decided: _Decided
    summary: str
    """What the files were understood to be."""
    first_notices: list[str]
    notice_count: int

__all__ = [
    "VERSION",
    "Entries",
    "Filter",
    "Load",
    "Loaded",
    "Pairs",
    "References",
    "Scope",
    "Sketching",
    "Source",
    "Verifying",
    "Writer",
    "backup",
    "best_couples",
    "check",
    "command",
    "couple_buckets",
    "couple_crowd",
    "dedup",
    "dedup_files",
    "fingerprint",
    "hold_back_crowds",
    "pairs",
    "parse_attribute",
    "parse_hex",
    "settle",
]

VERSION: str

@final
class Filter:
    """Each method returns one with a further condition. `keeps` is false to leave the ids out."""

    def __new__(cls) -> Filter: ...
    def ids(self, ids: _Ids, keeps: bool) -> Filter: ...
    def span(self, start: int | str | None, stop: int | str | None, keeps: bool) -> Filter: ...
    def steps(self, least: int, most: int, step: int, keeps: bool) -> Filter: ...
    def attribute(self, name: str, ranges: list[tuple[int, int]]) -> Filter:
        """Each range is its least and its greatest value."""

@final
class Source:
    """An open index, or one of its snapshots."""

    @staticmethod
    def create(path: str, blueprint: Blueprint, resources: Resources, map: bool) -> Source: ...
    @staticmethod
    def temporary(folder: str, blueprint: Blueprint, resources: Resources) -> Source: ...
    @staticmethod
    def open_or_create(
        path: str, blueprint: Blueprint, resources: Resources, map: bool
    ) -> Source: ...
    @staticmethod
    def open(
        path: str, read_only: bool, verify: bool, resources: Resources, map: bool
    ) -> Source: ...
    def is_replaced(self) -> bool: ...
    def merge_failure(self) -> str | None: ...
    def is_inherited(self) -> bool:
        """Whether it was made before a fork."""

    def close(self) -> None: ...
    def snapshot(self) -> Source: ...
    def info(self) -> _Info: ...
    def get(self, ids: _Ids) -> list[int | bytes | None]: ...
    def fingerprints(self, ids: _Ids) -> list[int | bytes]:
        """All of the first id's."""

    def attributes(self, ids: _Ids) -> list[list[int] | None]: ...
    def data(self, ids: _Ids) -> list[bytes | None]: ...
    def together(
        self, queries: _Packed, k: int, radius: int, filter: _Filter, progress: _Reporter
    ) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int32]]: ...
    def add(
        self, fingerprints: _Packed, ids: _Ids | None, extras: _Extras, manner: Manner
    ) -> _Added:
        """For a few rows. Threads that call this at once share a commit."""

    def update(self, ids: _Ids, extras: Extras) -> int | None: ...
    def remove(self, ids: _Ids) -> int: ...
    def entries(self) -> Entries: ...
    def preload(self) -> None: ...
    def look_up_row(
        self, row: object, radius: object
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[Any]] | None: ...
    def search(
        self, queries: _Packed, k: int, radius: int, filter: _Filter, progress: _Reporter
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[Any]]:
        """The offsets, distances and ids."""

    def pairs(
        self,
        radius: int,
        matched: int,
        against: Source | None,
        filter: _Filter,
        progress: _Reporter,
    ) -> Pairs: ...
    def clusters(
        self, radius: int, matched: int, filter: _Filter, progress: _Reporter
    ) -> list[NDArray[Any]]: ...
    def load(self, progress: _Reporter) -> Load: ...
    def compact(self, progress: _Reporter) -> None: ...
    def after_writes(self, close: Callable[[], None]) -> None:
        """Calls `close` once the other threads' writes have ended."""

@final
class Load:
    """A bulk load in progress."""

    def number_rows(self, count: int) -> int:
        """Returns the first of so many numbers for rows without ids."""

    def append(self) -> None: ...
    def add(self, fingerprints: _Packed, ids: _Ids, extras: _Extras = None) -> None: ...
    def commit(self) -> Loaded: ...
    def __enter__(self) -> Load: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Loaded:
    """What a load did."""

    @property
    def repeated(self) -> int: ...
    @property
    def renumbered_from(self) -> int | None: ...

@final
class Writer:
    """A write transaction."""

    def add(
        self, fingerprints: _Packed, ids: _Ids | None, extras: _Extras, manner: Manner
    ) -> _Added: ...
    def update(self, ids: _Ids, extras: Extras) -> int | None:
        """Returns the position of an absent id, if there is one, and then changes nothing."""

    def update_matching(self, filter: Filter, extras: Extras) -> int: ...
    def remove_matching(self, filter: Filter) -> int: ...
    def remove(self, ids: _Ids) -> int: ...
    def get(self, ids: _Ids) -> int | bytes | None: ...
    def fingerprints(self, ids: _Ids) -> list[int | bytes]: ...
    def attributes(self, ids: _Ids) -> list[list[int] | None]: ...
    def data(self, ids: _Ids) -> list[bytes | None]: ...
    def close(self) -> None: ...

@final
class Scope:
    """The `with` of a transaction. It commits at its end, unless there is an exception."""

    def __new__(cls, writable: Callable[[], Source], wrap: Callable[[Writer], object]) -> Scope: ...
    def __enter__(self) -> Any: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

@final
class Entries:
    """The ids and fingerprints of one commit."""

    def take(self, most: int) -> list[tuple[int | str, int | bytes]]: ...
    def close(self) -> None: ...

@final
class Pairs:
    """A search for pairs, which runs until it is closed."""

    def take(self, most: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int32]]:
        """The ids on either side, and the distances. They are fewer than `most` only at the end."""

    def close(self) -> None: ...

def backup(path: str, copy: str, progress: _Reporter) -> None: ...
def check(path: str, progress: _Reporter) -> None: ...
def command(arguments: list[str]) -> int:
    """Runs the command, and returns its exit status."""

def dedup(
    texts: Feed, against: Feed, settings: _Method, resources: Resources, progress: _Reporter
) -> _Decided: ...
def dedup_files(
    files: Mapping[str, object], settings: _Method, resources: Resources, progress: _Reporter
) -> _Cleaned: ...
def fingerprint(
    texts: Feed, recipe: str, bits: int | None, threads: int, progress: _Reporter
) -> _Fingerprinted: ...

@final
class References:
    def __new__(
        cls, texts: Feed, rule: OverlapRule, resources: Resources, progress: _Reporter
    ) -> References: ...
    def search(self, texts: Feed) -> _Found: ...

def pairs(
    fingerprints: _Packed, bits: int, radius: int, resources: Resources, progress: _Reporter
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]: ...
def parse_attribute(text: str) -> int: ...
def parse_hex(text: str, bits: int) -> bytes: ...

@final
class Sketching:
    """The first step of a deduplication on Spark. In this and the rest, records are flat arrays."""

    def __new__(cls, jaccard: float, by: str, ngram: int | None, loose: bool) -> Sketching: ...
    def keys(self, texts: Feed) -> list[_Words]:
        """The words in each text, the keys of all, and where each one's keys end."""

@final
class Verifying:
    def __new__(cls, sketching: Sketching) -> Verifying: ...
    def remember(self, ranks: _Words, texts: Feed) -> None: ...
    def similarities(self, couples: _Words) -> NDArray[np.float64]:
        """Of remembered texts; 0 for a couple that are no duplicates."""

def hold_back_crowds(members: _Words) -> tuple[_Words, _Crowds]:
    """The (key, rank) records to send on, and the crowds that proxies stand for among them."""

def couple_buckets(
    members: _Words, first_input: int, against_only: bool
) -> tuple[_Words, _Crowds, bool]:
    """The (later, earlier, votes) records, each proxy's heads, and whether a bucket was capped."""

def couple_crowd(key: int, ranks: _Words, heads: _Words, first_input: int) -> _Words: ...
def best_couples(meetings: _Words) -> tuple[_Words, bool]: ...
def settle(matches: _Words) -> tuple[_Words, _Words]:
    """The removed and the undecided, from (later, earlier, whether that waits) records."""
