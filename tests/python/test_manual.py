"""The examples of the README and of docs/python.md, as they stand there."""

import datasets
import numpy as np
from PIL import Image

from support import corpus, examples, jaccard

EXAMPLES = examples("docs/python.md")


def run(code, **given):
    exec(code, given)
    return given


def test_the_first_examples(folder):
    assert run(examples("README.md")["Python"])["result"].keep.tolist() == [True, False]
    (folder / "pages.hdx").unlink()
    assert run(EXAMPLES["Python"])["ids"].tolist() == [0, 1, 2]


def test_photos(folder):
    (folder / "photos").mkdir()
    for seed in range(20):
        pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
        photo = Image.fromarray(pixels).resize((256, 256), Image.BICUBIC)
        photo.save(f"photos/{seed}.jpg")
    photo.resize((100, 100)).save("photos/small.jpg", quality=60)
    groups = run(EXAMPLES["Near-duplicate photos"])["groups"]
    assert [group.tolist() for group in groups] == [["photos/19.jpg", "photos/small.jpg"]]


def test_a_corpus(folder):
    texts = corpus(150)
    splits = {"train": texts[:120], "test": texts[120:]}
    data = {name: datasets.Dataset.from_dict({"text": own}) for name, own in splits.items()}
    # A shuffled data set reads its table through a list of rows.
    data["train"] = data["train"].shuffle(seed=0)
    kept = list(splits["test"])
    for text in data["train"]["text"]:
        kept += [text] * all(jaccard(text, other) < 0.7 for other in kept)
    clean = run(EXAMPLES["Cleaning a `datasets` corpus"], data=data)["clean"]
    assert list(clean["text"]) == kept[30:] and len(clean) < 100


def test_embeddings(folder):
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(100, 384))
    vectors = (topics[rng.integers(100, size=3000)] + rng.normal(size=(3000, 384))).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries = vectors[:20] + rng.normal(size=(20, 384)).astype("f4") / 50
    best = run(EXAMPLES["Binary embeddings"], embeddings=vectors, queries=queries)["best"]
    assert np.array_equal(best, np.argsort(-(queries @ vectors.T), axis=1)[:, :10])
