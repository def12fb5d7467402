"""Deduplication, passages, pairs and sharded indexes on Spark: `pip install "hamdex[spark]"`.

Each function takes and returns DataFrames. The keywords `id`, `text` and `fingerprint` name the
columns. An id is a `bigint` or a `string`; a fingerprint is a `bigint` (its 64 bits) or `binary`.
"""

from ._dedup import dedup
from ._entries import fingerprint
from ._overlap import overlap
from ._pairs import pairs
from ._search import nearest, within
from ._shards import build

__all__ = ["build", "dedup", "fingerprint", "nearest", "overlap", "pairs", "within"]
