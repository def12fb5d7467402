"""The recall of the recipe for binary embeddings in docs/items.md, on a real model.

    pip install . huggingface_hub onnxruntime 'tokenizers<1'
    python benches/rescoring.py ARTICLES

ARTICLES is a file of English text. Its last 500 different sentences are the queries.
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
QUERIES = 500

Vectors = NDArray[np.float32]


def embed(sentences: list[str]) -> Vectors:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    rows = []
    for encoded in map(tokenizer.encode, sentences):
        ids = np.array([encoded.ids])[:, : sum(encoded.attention_mask)]
        mask = np.ones_like(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        rows.append(session.run(None, inputs)[0].sum(axis=1))
    vectors = np.concatenate(rows).astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def run_the_recipe(embeddings: Vectors, queries: Vectors) -> dict[str, Any]:
    """Runs the last Python example of docs/items.md, and returns its variables."""
    page = (Path(__file__).parents[1] / "docs/items.md").read_text()
    example = re.findall(r"```python\n(.*?)```", page, flags=re.S)[-1]
    variables: dict[str, Any] = {"embeddings": embeddings, "queries": queries}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec(example, variables)
    return variables


def main() -> None:
    pieces = re.split(r"(?<=[a-z]{3}\.) +|\n", Path(sys.argv[1]).read_text())
    sentences = dict.fromkeys(piece for piece in pieces if 40 <= len(piece) <= 300)
    vectors = embed(list(sentences))
    embeddings = vectors[:-QUERIES]
    queries = vectors[-QUERIES:]

    found = run_the_recipe(embeddings, queries)
    truth = np.argsort(-(queries @ embeddings.T), axis=1)[:, :10]
    for name in ["candidates", "best"]:
        recall = (found[name][:, :10, None] == truth[:, None]).sum() / truth.size
        print(f"recall@10 of {name}, among {len(embeddings)} sentences: {recall:.3f}")


if __name__ == "__main__":
    main()
