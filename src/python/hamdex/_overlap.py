"""Finding reference texts inside longer ones."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import MEMORY, OverlapRule, Progress, count, reporter, resources
from ._columns import Texts


@dataclass(frozen=True, eq=False, repr=False)
class OverlapResult:
    """The matches, in the order of the texts and then of the references."""

    keep: NDArray[np.bool_]
    """For each text, whether it contains no reference."""
    text: NDArray[np.int64]
    """For each match, the position of the text."""
    reference: NDArray[np.int64]
    """The position of the reference."""
    coverage: NDArray[np.float64]
    """The share of the reference's n-grams that the text has."""
    start: NDArray[np.int64]
    """`text[start:end]` is the first shortest stretch that holds all of those."""
    end: NDArray[np.int64]
    """The end of that stretch."""
    too_short: int
    """The references of under 8 words, which match only a text that has nothing else."""
    too_common: int
    """Those with under 4 n-grams besides common ones, which match only where they are whole."""

    def __repr__(self) -> str:
        total = len(self.keep)
        matched = int((~self.keep).sum())
        return (
            f"<hamdex.OverlapResult: {len(self.text):,} matches in {matched:,} of {total:,} texts>"
        )


def warn_of_short(references: int, with_short_value: int) -> None:
    if references:
        cause = "have under 8 words, and can match only a text that has nothing else"
        warnings.warn(f"{references:,} references {cause}", stacklevel=3)
    if with_short_value:
        cause = "a value of under 8 words, which is found only with the rest of its record"
        warnings.warn(f"{with_short_value:,} references start with {cause}", stacklevel=3)


def overlap(
    texts: Texts,
    against: Texts,
    coverage: float = 0.5,
    *,
    by: Literal["words", "symbols"] = "words",
    ngram: int = 5,
    memory: int = MEMORY,
    threads: int | None = None,
    progress: Progress = False,
) -> OverlapResult:
    """Finds the texts that contain one of `against`. It reads both once, so any iterable will do.

    A text matches a reference if it has at least `coverage` of that one's word n-grams, and at
    least 9 of them or all. N-grams that many references share do not count. A reference may be a
    tuple of fields, a list or a dict, whose values are each looked for too. Paraphrases are not
    found.
    """
    feed = _columns.texts(texts)
    rule = OverlapRule(coverage, by, count(ngram, "ngram", 32))
    limits = resources(memory, threads)
    references = _native.References(_columns.texts(against), rule, limits, reporter(progress))
    found = references.search(feed)
    warn_of_short(found.too_short, found.with_short_value)
    keep = np.ones(found.texts_searched, np.bool_)
    keep[found.text] = False
    return OverlapResult(
        keep=keep,
        text=found.text,
        reference=found.reference,
        coverage=found.coverage,
        start=found.start,
        end=found.end,
        too_short=found.too_short,
        too_common=found.too_common,
    )
