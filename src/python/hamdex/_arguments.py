"""Counts, budgets, rules and progress, as callers give them."""

import operator
import os
import sys
from collections.abc import Callable
from typing import NamedTuple, SupportsIndex, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Reporter: TypeAlias = Callable[[str, int, int | None], object]
Progress: TypeAlias = Reporter | bool

MEMORY = 1 << 30
WAIT = 60.0


class Resources(NamedTuple):
    """What a job may use. 0 threads means one for each core."""

    memory: int
    threads: int
    wait: float = WAIT


class Blueprint(NamedTuple):
    """What a new index is to be like."""

    bits: int
    has_text_ids: bool = False
    tables: int | None = None
    recipe: str | None = None
    is_multi: bool = False
    attributes: tuple[str, ...] = ()


class OverlapRule(NamedTuple):
    """When a text counts as containing a reference."""

    coverage: float
    by: str
    ngram: int


class _Usual(int):
    """A default that can be told from the same number given."""


# It stands for 5 where the units are characters.
NGRAM: int = _Usual(3)


def count(value: SupportsIndex, name: str, most: int = sys.maxsize) -> int:
    """A whole number from 0 to `most`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}") from None
    if not 0 <= number <= most:
        raise ValueError(f"{name} must be from 0 to {most}, not {number}")
    return number


def ngram_length(ngram: int) -> int | None:
    return None if ngram is NGRAM else count(ngram, "ngram", 32)


def resources(memory: int, threads: int | None, wait: float = WAIT) -> Resources:
    if not wait >= 0:
        raise ValueError(f"wait is a number of seconds from 0, not {wait!r}")
    return Resources(count(memory, "memory"), count(threads or 0, "threads"), float(wait))


def reporter(progress: Progress) -> Reporter | None:
    if callable(progress):
        return progress
    return _show if progress else None


def _show(stage: str, done: int, total: int | None) -> None:
    amount = f"{done / total:.0%}" if total else f"{done:,}" if done else ""
    is_over = done == total or stage == "committing"
    print(f"\r{stage} {amount}".ljust(32), end="\n" if is_over else "", file=sys.stderr, flush=True)
