"""The documented bound on `dedup`'s memory holds for inputs of awkward shapes."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import ROOT

COMMAND = ROOT / "target/debug/hamdex"
# A child's peak starts as its parent's size, so a small process has to start it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not COMMAND.exists(), reason="needs Linux, and cargo build"
)


def assert_bounded(documents, kept, *arguments):
    run = [sys.executable, "-c", MEASURE, COMMAND, "dedup", "--memory", "16M", "--threads", "1"]
    done = subprocess.run([*run, *arguments], capture_output=True, text=True)
    assert f"read {documents}, kept {kept}," in done.stderr
    assert int(done.stdout) << 10 <= (88 << 20) + 40 * documents


@pytest.mark.parametrize(("size", "rows"), [(500_000, 1100), (2_200_000, 4096)])
def test_one_long_text_in_a_dictionary(folder, size, rows):
    text = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["one two".ljust(size)])
    pq.write_table(pa.table({"text": text}), "a.parquet", dictionary_pagesize_limit=2 * size)
    assert_bounded(rows, 1, "a.parquet", "-o", "b.parquet")


def test_a_large_column_beside_the_text(folder):
    texts = [f"text number {n % 300}" for n in range(301)]
    table = pa.table({"text": texts, "blob": [f"{n:04}".encode() * (1 << 18) for n in range(301)]})
    pq.write_table(table, "a.parquet", write_batch_size=1)
    assert_bounded(301, 300, "a.parquet", "-o", "b.parquet")
    assert pq.read_table("b.parquet").equals(table.slice(0, 300))


def test_revisions_that_are_far_apart_and_all_kept(folder):
    with open("a.txt", "w") as file:
        for revision in "abc":
            # Two revisions share 3 of their 5 3-grams.
            file.writelines(f"{n} a {n} b {n} {revision}\n" for n in range(600_000))
    assert_bounded(1_800_000, 1_800_000, "a.txt", "--lines")


def test_many_small_files(folder):
    os.mkdir("in")
    for n in range(300_000):
        with open(f"in/document-number-{n}.txt", "w") as file:
            file.write(f"text {n // 2}")
    assert_bounded(300_000, 150_000, folder / "in", "-o", f"{folder}/in/", "--audit", "a.tsv")


def test_long_values_to_prefer_by(folder):
    with open("a.jsonl", "w") as file:
        for n in range(600_000):
            print(json.dumps({"text": f"text {n // 2}", "url": f"{n:x>225}"}), file=file)
    assert_bounded(600_000, 300_000, "a.jsonl", "--prefer", "max:url")
