"""Pairs among fingerprints that are in no index."""

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import MEMORY, Progress, count, reporter, resources
from ._columns import Fingerprints


def _bits_of(fingerprints: object) -> int:
    if isinstance(fingerprints, np.ndarray) and fingerprints.ndim == 2:
        return int(fingerprints.shape[1]) * (1 if fingerprints.dtype == np.bool_ else 8)
    return 64


def pairs(
    fingerprints: Fingerprints,
    radius: int,
    *,
    bits: int | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]:
    """The positions `a` and `b` and the distance of every pair within `radius`, in no order.

    `a` is the smaller. It needs no file, and works in memory. `bits` is that of the rows of an
    array of `uint8` or `bool`, and else 64.
    """
    bits = count(_bits_of(fingerprints) if bits is None else bits, "bits", 4096)
    packed = _columns.fingerprints(fingerprints, bits)
    radius = count(radius, "radius", bits)
    limits = resources(MEMORY, threads)
    return _native.pairs(packed, bits, radius, limits, reporter(progress))
