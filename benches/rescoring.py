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


def embed(sentences: list[str]) -> NDArray[np.float32]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    session, parts = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for encoded in map(tokenizer.encode, sentences):
        ids = np.array([encoded.ids])[:, : sum(encoded.attention_mask)]
        mask = np.ones_like(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        parts.append((session.run(None, inputs)[0]).sum(axis=1))
    vectors = np.concatenate(parts).astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def main() -> None:
    pieces = re.split(r"(?<=[a-z]{3}\.) +|\n", Path(sys.argv[1]).read_text())
    vectors = embed(list(dict.fromkeys(own for own in pieces if 40 <= len(own) <= 300)))
    page = (Path(__file__).parents[1] / "docs/items.md").read_text()
    names: dict[str, Any] = {"embeddings": vectors[:-500], "queries": vectors[-500:]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec(re.findall(r"```python\n(.*?)```", page, flags=re.S)[-1], names)
    truth = np.argsort(-(vectors[-500:] @ vectors[:-500].T), axis=1)[:, :10]
    for name in ["candidates", "best"]:
        recall = (names[name][:, :10, None] == truth[:, None]).sum() / truth.size
        print(f"recall@10 of {name}, among {len(vectors) - 500} sentences: {recall:.3f}")


if __name__ == "__main__":
    main()
