"""An embedded, persistent index of fingerprints, and verified removal of near-duplicate texts.

>>> with Index.create("pages.hdx", bits=64) as index:
...     ids = index.add([0x95252712AF93A816, 0x00C399E269772661])
...     distances, ids = index.nearest(0x95252712AF93A817, k=1)

>>> dedup(["The ferry leaves at nine.", "the FERRY leaves at nine"]).keep
array([ True, False])
"""

from ._errors import ClosedError, DamagedError, Error, LockedError
from ._filters import Filter, Prefix
from ._index import Index, check
from ._native import VERSION as __version__
from ._overlap import OverlapResult, overlap
from ._pairs import pairs
from ._reading import Snapshot
from ._texts import DedupResult, dedup, dedup_files, fingerprint
from ._transaction import Transaction

__all__ = [
    "ClosedError",
    "DamagedError",
    "DedupResult",
    "Error",
    "Filter",
    "Index",
    "LockedError",
    "OverlapResult",
    "Prefix",
    "Snapshot",
    "Transaction",
    "__version__",
    "check",
    "dedup",
    "dedup_files",
    "fingerprint",
    "overlap",
    "pairs",
]
