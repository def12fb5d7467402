"""Building a sharded index."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame

from .. import _native
from .._arguments import MEMORY, Blueprint, Path, count, resources
from ._entries import Entries, codes, stored_ids
from ._frames import Batches, batch, id_type
from ._storage import Folder, Manifest, Shard


def build(
    entries: DataFrame,
    path: Path,
    shards: int = 8,
    *,
    id: str = "id",
    fingerprint: str = "fingerprint",
    tables: int | None = None,
    memory: int = MEMORY,
) -> None:
    """Writes a folder of ordinary index files, and publishes them in its `manifest.json`.

    An index that is there already stays usable until then, and is removed afterwards. `path` is a
    URI of `pyarrow.fs`, or a path that every executor sees. `memory` is each task's budget.
    """
    checked = Entries.of(entries, id, fingerprint)
    folder = Folder(path)
    if checked.bits is None:
        raise ValueError("there are no fingerprints to take the width from")
    if count(shards, "shards", 1 << 20) == 0:
        raise ValueError("there must be at least one shard")
    bits = checked.bits
    has_text_ids = id_type(checked.frame) == "string"
    tables = None if tables is None else count(tables, "tables", 128)
    blueprint = Blueprint(bits, has_text_ids, tables)
    limits = resources(memory, 1)
    prefix = uuid.uuid4().hex[:12]
    # Wrong arguments fail here, and not in every task.
    _native.Source.temporary(tempfile.gettempdir(), blueprint, limits).close()

    def write(batches: Batches) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        has_negative_ids = False
        assert task is not None
        # No two attempts share a name, so neither a retry nor a straggler can spoil another's file.
        name = f"{prefix}-{task.partitionId():05}-{task.taskAttemptId()}.hdx"
        with tempfile.TemporaryDirectory() as scratch:
            local = os.path.join(scratch, name)
            with closing(_native.Source.create(local, blueprint, limits, map=True)) as index:
                with index.load(None) as load:
                    for rows in batches:
                        packed = codes(rows["fingerprint"], bits).ravel()
                        load.add(packed, stored_ids(rows["id"]))
                        has_negative_ids |= not has_text_ids and pc.min(rows["id"]).as_py() < 0
                    load.commit()
                total = index.info().entries
            with open(local, "rb") as file:
                checksum = folder.upload(file, name)
            shard = Shard(name, os.path.getsize(local), checksum, total, has_negative_ids)
        yield batch(shard=[json.dumps(asdict(shard))])

    folder.create()
    former: list[Shard] = []
    with suppress(FileNotFoundError):
        former = folder.manifest().shards
    written: list[Shard] = []
    draft = f"{prefix}.draft"
    try:
        rows = checked.frame.repartition(shards, "id").mapInArrow(write, "shard string").collect()
        written = [Shard(**json.loads(row.shard)) for row in rows]
        for shard in written:
            folder.inspect(shard)
        folder.publish(Manifest(bits, id_type(checked.frame), written), draft)
        folder.remove([shard.name for shard in former])
    finally:
        # Once publishing has begun it may have happened, so what it needs stays.
        used = {draft, *(shard.name for shard in written)}
        ours = [name for name in folder.names() if name.startswith(prefix)]
        folder.remove([name for name in ours if name not in used])
