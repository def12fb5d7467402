"""The Python peers, as jobs that the `targets` benchmark drives.

A job prints the name of its fastest configuration when it is ready. It then runs once for each
line of standard input, and prints `[seconds, answers]`.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Answers = list[list[int]]
Run = Callable[[], Answers]


class Job(NamedTuple):
    name: str
    run: Run


def timed(run: Run) -> tuple[float, Answers]:
    start = time.perf_counter()
    answers = run()
    return time.perf_counter() - start, answers


def fastest(jobs: Iterable[Job]) -> Job:
    """The job whose better of two trials is the shortest."""

    def trial(job: Job) -> float:
        seconds, _ = timed(job.run)
        return seconds

    return min(jobs, key=lambda job: min(trial(job), trial(job)))


def load_faiss(threads: int = 1) -> Any:
    faiss = importlib.import_module("faiss")
    faiss.omp_set_num_threads(threads)
    return faiss


def codes(path: str, bits: int) -> Any:
    """The fingerprints of a raw file, as rows of bytes."""
    return np.fromfile(path, dtype=np.uint8).reshape(-1, bits // 8)


def multi_hash(faiss: Any, stored: Any, tables: int, block_bits: int, radius: int) -> Any:
    index = faiss.IndexBinaryMultiHash(stored.shape[1] * 8, tables, block_bits)
    index.nflip = radius // tables
    index.add(stored)
    return index


def within(index: Any, queries: Any, radius: int) -> Answers:
    # FAISS leaves the bound out.
    starts, _, ids = index.range_search(queries, radius + 1)
    return [sorted(ids[a:b].tolist()) for a, b in zip(starts[:-1], starts[1:], strict=True)]


def in_batches(search: Callable[[Any], Any], asked: Any, size: int) -> Run:
    batches = [asked[start : start + size] for start in range(0, len(asked), size)]
    return lambda: [row for batch in batches for row in search(batch).astype(int).tolist()]


def flat_jobs(stored: Any, asked: Any, size: int, selector: Any = None) -> Iterable[Job]:
    faiss = load_faiss()
    parameters = selector and faiss.SearchParameters(sel=selector)
    index = faiss.IndexBinaryFlat(stored.shape[1] * 8)
    index.add(stored)

    def job(use_heap: bool) -> Job:
        def search(queries: Any) -> Any:
            index.use_heap = use_heap
            distances, _ = index.search(queries, 10, params=parameters)
            return distances

        name = "FAISS flat, heap" if use_heap else "FAISS flat, counting"
        return Job(name, in_batches(search, asked, size))

    return map(job, [True, False])


def flat_nearest(stored: str, queries: str, batch: str) -> Job:
    """The distances of the 10 nearest, with `batch` queries in each call."""
    return fastest(flat_jobs(codes(stored, 64), codes(queries, 64), int(batch)))


def exact_nearest(stored: str, queries: str, batch: str, bits: str) -> Job:
    """The same at any width, by FAISS or `usearch`."""
    usearch = importlib.import_module("usearch.index")
    held = codes(stored, int(bits))
    asked = codes(queries, int(bits))

    def search(queries: Any) -> Any:
        found = usearch.search(held, queries, 10, usearch.MetricKind.Hamming, exact=True, threads=1)
        return found.distances.reshape(-1, 10)

    exact = Job("`usearch` exact", in_batches(search, asked, int(batch)))
    return fastest([*flat_jobs(held, asked, int(batch)), exact])


def selected_nearest(stored: str, queries: str, ids: str) -> Job:
    """The distances of the 10 nearest among `ids`, one query a call. A bitmap selects fastest."""
    held = codes(stored, 64)
    allowed = np.zeros(len(held), dtype=bool)
    allowed[np.fromfile(ids, dtype=np.int64)] = True
    selector = load_faiss().IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
    return fastest(flat_jobs(held, codes(queries, 64), 1, selector))


def wide_within(stored: str, queries: str) -> Job:
    """The ids within 31 of 256 bits."""
    asked = codes(queries, 256)

    def job(tables: int) -> Job:
        index = multi_hash(load_faiss(), codes(stored, 256), tables, 256 // tables, 31)
        return Job(f"FAISS multi-hash, {tables} tables", lambda: within(index, asked, 31))

    return fastest(map(job, [16, 11]))


def any_within(stored: str, queries: str, radius: str) -> Job:
    """The ids within a radius of 64 bits, by multi-hash or by a scan."""
    faiss = load_faiss()
    held = codes(stored, 64)
    asked = codes(queries, 64)
    most = int(radius)

    def job(name: str, index: Any) -> Job:
        return Job(f"FAISS {name}", lambda: within(index, asked, most))

    flat = faiss.IndexBinaryFlat(64)
    flat.add(held)
    jobs = [job("flat", flat)]

    # For each number of tables, the most flips in a block that can still beat the scan.
    most_flips = {1: 0, 2: 1, 3: 4, 4: 4}
    promising = [tables for tables, flips in most_flips.items() if most // tables <= flips]
    for tables in promising[:2]:
        index = multi_hash(faiss, held, tables, min(64 // tables, 32), most)
        jobs.append(job(f"multi-hash, {tables} tables", index))
    return fastest(jobs)


def load_durably(stored: str, path: str) -> Job:
    """Builds an index for radius 3, writes it and syncs it."""
    faiss = load_faiss(os.cpu_count() or 1)
    fingerprints = codes(stored, 64)
    kept = []  # Freeing an index is no part of loading it.

    def run() -> Answers:
        kept.append(multi_hash(faiss, fingerprints, 4, 16, 3))
        faiss.write_index_binary(kept[-1], path)
        with open(path, "rb") as file:
            os.fsync(file.fileno())
        return [[kept[-1].ntotal]]

    return Job("FAISS multi-hash, 4 tables", run)


def open_and_ask(path: str, queries: str) -> Job:
    """Reads the index that `load_durably` wrote, and finds the ids within 3."""
    faiss = load_faiss()
    asked = codes(queries, 64)
    kept = []  # Freeing an index is no part of opening it.

    def run() -> Answers:
        kept.append(faiss.read_index_binary(path))
        return within(kept[-1], asked, 3)

    return Job("FAISS `read_index_binary`", run)


def open_mapped_and_get(stored: str, path: str, position: str) -> Job:
    """FAISS maps only a flat index, whose query is a scan. So this asks for one vector alone."""
    faiss = load_faiss()
    flat = faiss.IndexBinaryFlat(64)
    flat.add(codes(stored, 64))
    faiss.write_index_binary(flat, path)

    def run() -> Answers:
        index = faiss.read_index_binary(path, faiss.IO_FLAG_MMAP_IFC)
        return [index.reconstruct(int(position)).view(np.uint64).tolist()]

    return Job("FAISS flat, mapped", run)


def all_pairs(stored: str) -> Job:
    """The pairs of values within 3."""
    find_all = importlib.import_module("simhash").find_all
    values = np.fromfile(stored, dtype=np.uint64).tolist()

    def job(blocks: int) -> Job:
        def run() -> Answers:
            return sorted(sorted(pair) for pair in find_all(values, blocks, 3))

        return Job(f"Moz `find_all`, {blocks} blocks", run)

    return fastest(map(job, [4, 5, 6]))


def array_pairs(stored: str, bits: str, radius: str) -> Job:
    """How many pairs there are, and the sum of their positions."""
    find = importlib.import_module("hammingbird").find_pairs_self
    held = codes(stored, int(bits))

    def run() -> Answers:
        found = find(held, int(radius))
        return [[len(found), sum(pair[0] + pair[1] for pair in found)]]

    return Job("`hammingbird`", run)


def row_within(stored: str, queries: str, bits: str, radius: str) -> Job:
    """How many hits there are, one query a call."""
    index = importlib.import_module("hammingbird").Index(d_bytes=int(bits) // 8, k=int(radius))
    index.add_batch(codes(stored, int(bits)))
    asked = list(codes(queries, int(bits)))
    return Job("`hammingbird`", lambda: [[sum(len(index.query(row)) for row in asked)]])


def ngram_script(path: str, references: str) -> Job:
    """The documents that have a 13-gram of a reference."""

    def ngrams(line: str) -> Iterable[tuple[str, ...]]:
        words = json.loads(line)["text"].lower().split()
        return zip(*(words[start:] for start in range(13)), strict=False)

    def run() -> Answers:
        with open(references, encoding="utf-8") as sought, open(path, encoding="utf-8") as lines:
            known = {gram for line in sought for gram in ngrams(line)}
            return [[at for at, line in enumerate(lines) if not known.isdisjoint(ngrams(line))]]

    return Job("13-grams in a Python set", run)


def fingerprint_lines(path: str) -> Job:
    simhash = importlib.import_module("simhash").Simhash
    lines = Path(path).read_text(encoding="utf-8").split("\n")
    return Job("PyPI `simhash`", lambda: [[simhash(line).value] for line in lines])


def minhash_script(
    path: str, count: int, index: Any, sketch: Callable[[list[str]], Any]
) -> Answers:
    """Of the first `count` documents, those with a candidate among the kept. None is verified."""
    removed = []
    with open(path, encoding="utf-8") as lines:
        for position, line in enumerate(islice(lines, count)):
            words = json.loads(line)["text"].lower().split()
            if not words:
                continue
            grams = list(map(" ".join, zip(words, words[1:], words[2:], strict=False)))
            minhash = sketch(grams or [" ".join(words)])
            if index.query(minhash):
                removed.append(position)
            else:
                index.insert(position, minhash)
    return [removed]


def rensa_script(path: str, count: str) -> Job:
    rensa = importlib.import_module("rensa")

    def sketch(grams: list[str]) -> Any:
        minhash = rensa.RMinHash(128, 42)
        minhash.update(grams)
        return minhash

    def run() -> Answers:
        return minhash_script(path, int(count), rensa.RMinHashLSH(0.7, 128, 16), sketch)

    return Job("`rensa`", run)


def datasketch_script(path: str, count: str) -> Job:
    datasketch = importlib.import_module("datasketch")
    empty = datasketch.MinHash(128)

    def sketch(grams: list[str]) -> Any:
        minhash = empty.copy()
        minhash.update_batch([gram.encode() for gram in grams])
        return minhash

    def run() -> Answers:
        return minhash_script(path, int(count), datasketch.MinHashLSH(0.7, 128), sketch)

    return Job("`datasketch`", run)


def serve(jobs: Iterable[Callable[..., Job]]) -> None:
    """Prepares the job that the first argument names, from the other arguments, and runs it."""
    by_name = {prepare.__name__: prepare for prepare in jobs}
    job = by_name[sys.argv[1]](*sys.argv[2:])
    print(job.name, flush=True)
    for _ in sys.stdin:
        print(json.dumps(timed(job.run)), flush=True)


def main() -> None:
    jobs: list[Callable[..., Job]] = [
        flat_nearest,
        exact_nearest,
        selected_nearest,
        any_within,
        wide_within,
        load_durably,
        open_and_ask,
        all_pairs,
        array_pairs,
        row_within,
        ngram_script,
        fingerprint_lines,
        open_mapped_and_get,
        rensa_script,
        datasketch_script,
    ]
    serve(jobs)


if __name__ == "__main__":
    main()
