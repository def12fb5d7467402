"""Texts to fingerprints, and to decisions on which to keep."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import MEMORY, NGRAM, Path, Progress, count, ngram_length, reporter, resources
from ._columns import Texts

By: TypeAlias = Literal["words", "symbols", "characters", "exact"]


@overload
def fingerprint(
    texts: Texts | str,
    bits: int | None = ...,
    recipe: str = ...,
    *,
    mask: Literal[False] = ...,
    threads: int | None = ...,
    progress: Progress = ...,
) -> NDArray[Any]: ...
@overload
def fingerprint(
    texts: Texts | str,
    bits: int | None = ...,
    recipe: str = ...,
    *,
    mask: Literal[True],
    threads: int | None = ...,
    progress: Progress = ...,
) -> tuple[NDArray[Any], NDArray[np.bool_]]: ...
def fingerprint(
    texts: Texts | str,
    bits: int | None = None,
    recipe: str = "word-pairs",
    *,
    mask: bool = False,
    threads: int | None = None,
    progress: Progress = False,
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[np.bool_]]:
    """The fingerprint of each text: `uint64` (N,) at 64 bits, and else `uint8` (N, bits / 8).

    `recipe` is `word-pairs`, `words:LANGUAGE`, `pypi-simhash` or `shingles:N:BY`. `bits` is
    64, or 768 for shingles. A text that is `None` or has no words has no fingerprint, which is a
    `ValueError`. With `mask=True` it gets zeros, and a second array says which texts have one.
    """
    feed = _columns.texts([texts] if isinstance(texts, str) else texts)
    bits = None if bits is None else count(bits, "bits", 4096)
    made = _native.fingerprint(
        feed, recipe, bits, count(threads or 0, "threads"), reporter(progress)
    )
    present = made.are_present
    values: NDArray[Any]
    if made.bits == 64:
        values = made.packed.view(">u8").astype(np.uint64)
    else:
        values = made.packed.reshape(-1, made.bits // 8)
    if mask:
        return values, present
    if not present.all():
        raise ValueError(
            f"text {present.argmin()} has no words, and so no fingerprint; "
            "pass mask=True to be told which have one"
        )
    return values


@dataclass(frozen=True, eq=False, repr=False)
class DedupResult:
    """What was decided about each text, by its position in the input."""

    keep: NDArray[np.bool_]
    """Whether it is kept."""
    leader: NDArray[np.int64]
    """The position of the kept text: its own if it is kept, or N + its position in `against`."""
    similarity: NDArray[np.float64]
    """The Jaccard index with that text."""
    skipped: int
    """The texts that were kept without being compared, because they have no words."""
    capped: int
    """The texts that had more candidates than are compared. A duplicate among them may be kept."""
    summary: str = ""
    """From `dedup_files`: how many documents came from how many files, and as what."""
    remembered: tuple[str, ...] = ()
    """The leaders from `seen`, each as `BATCH:ID`. Their positions follow those of `against`."""
    spared: int = 0
    """The texts that are like a kept one but for a value, a number or a sign; see `loose`."""

    def __repr__(self) -> str:
        total = len(self.keep)
        kept = int(self.keep.sum())
        return f"<hamdex.DedupResult: {total:,} texts, {kept:,} kept, {total - kept:,} removed>"


def _result(decided: _native._Decided, summary: str = "") -> DedupResult:
    leader = decided.leader
    return DedupResult(
        keep=leader == np.arange(len(leader)),
        leader=leader,
        similarity=decided.similarity,
        skipped=decided.skipped,
        capped=decided.capped,
        summary=summary,
        remembered=tuple(decided.remembered),
        spared=decided.spared,
    )


def _method(method: dict[str, Any], against: object) -> _native._Method:
    if method["against_only"] and against is None and method["seen"] is None:
        raise ValueError("against_only needs against or seen")
    if not isinstance(method["prefer"], str):
        raise TypeError("prefer must be a str; for an order of your own, sort the texts")
    return method | {"ngram": ngram_length(method["ngram"])}


def dedup(
    texts: Texts,
    jaccard: float = 0.7,
    *,
    by: By = "words",
    ngram: int = NGRAM,
    loose: bool = False,
    prefer: Literal["first", "longest"] = "first",
    against: Texts | None = None,
    against_only: bool = False,
    seen: Path | None = None,
    batch: str | None = None,
    memory: int = MEMORY,
    threads: int | None = None,
    progress: Progress = False,
) -> DedupResult:
    """Decides which texts to keep. It reads `texts` once, so any iterable will do.

    Texts are taken in order of preference. One is removed only if it is verified to share at least
    `jaccard` of its word n-grams with one that is kept. Those of `against` all count as kept, and
    with `against_only` the input is compared with them alone. Texts are compared whole, `by`
    their words, or symbols, characters or exactly. `ngram` is 3, or 5 for characters. `None` is
    kept, and matches nothing.

    A tuple of fields, or a list or dict such as a chat, is a record: each string and number in it
    must reach `jaccard` with its counterpart. Texts of under 100 words must also have the same
    numbers and signs. `loose` lets the whole texts' n-grams alone decide.

    The texts that the index `seen` remembers count as kept too. With `batch`, this run's kept texts
    are remembered there under that name, each with its position as its id.
    """
    feed = _columns.texts(texts)
    reference = _columns.texts(() if against is None else against)
    rule = {"jaccard": jaccard, "by": by, "ngram": ngram, "loose": loose, "prefer": prefer}
    method = _method(rule | {"against_only": against_only, "seen": seen, "batch": batch}, against)
    decided = _native.dedup(feed, reference, method, resources(memory, threads), reporter(progress))
    if too_large := decided.too_large:
        cause = f"{len(too_large):,} texts are too large to remember, the first at {too_large[0]}"
        warnings.warn(cause, stacklevel=2)
    return _result(decided)


def _several(values: Path | Iterable[Path] | None) -> list[str]:
    if isinstance(values, str | os.PathLike):
        return [os.fspath(values)]
    return [os.fspath(value) for value in values or ()]


def dedup_files(
    paths: Path | Iterable[Path],
    output: Path | None = None,
    jaccard: float = 0.7,
    *,
    by: By = "words",
    ngram: int = NGRAM,
    loose: bool = False,
    prefer: str = "first",
    against: Path | Iterable[Path] | None = None,
    against_only: bool = False,
    seen: Path | None = None,
    batch: str | None = None,
    audit: Path | None = None,
    removed: Path | None = None,
    report: Path | None = None,
    text_fields: str | Iterable[str] = (),
    against_fields: str | Iterable[str] = (),
    id_field: str | None = None,
    include: str | Iterable[str] = (),
    lines: bool = False,
    whole: bool = False,
    jsonl: bool = False,
    csv: bool = False,
    no_header: bool = False,
    html: bool = False,
    no_quotes: bool = False,
    hidden: bool = False,
    encoding: str | None = None,
    skip_invalid: bool = False,
    memory: int = MEMORY,
    threads: int | None = None,
    progress: Progress = False,
) -> DedupResult:
    """`dedup` from files and folders to files, as the command does it, with its flags for input.

    `output` is a file, or a folder that gets a file for each input: one that exists, a `str` that
    ends in a slash, or for an input folder a name without an extension.
    `removed` is the same for the removed, and `report` is an HTML page for
    review. `prefer` also takes `max:FIELD` and `min:FIELD`. Skipped documents are reported in a
    warning, and the result's `summary` says what the files were read as.
    """
    files = {
        "paths": _several(paths),
        "against": _several(against),
        "output": output,
        "audit": audit,
        "removed": removed,
        "report": report,
        "text_fields": _several(text_fields),
        "against_fields": _several(against_fields),
        "id_field": id_field,
        "include": _several(include),
        "lines": lines,
        "whole": whole,
        "no_header": no_header,
        "jsonl": jsonl,
        "csv": csv,
        "html": html,
        "no_quotes": no_quotes,
        "hidden": hidden,
        "encoding": encoding,
        "skip_invalid": skip_invalid,
    }
    if not files["paths"]:
        raise ValueError("there are no paths to read")
    if files["against_fields"] and not files["against"]:
        raise ValueError("against_fields needs against")
    rule = {"jaccard": jaccard, "by": by, "ngram": ngram, "loose": loose, "prefer": prefer}
    method = _method(rule | {"against_only": against_only, "seen": seen, "batch": batch}, against)
    limits = resources(memory, threads)
    cleaned = _native.dedup_files(files, method, limits, reporter(progress))
    notices = cleaned.first_notices
    if cleaned.notice_count > len(notices):
        notices.append(f"and {cleaned.notice_count - len(notices):,} more")
    if notices:
        warnings.warn("\n".join(notices), stacklevel=2)
    return _result(cleaned.decided, cleaned.summary)
