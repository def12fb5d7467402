"""The examples of the README and of the manual, as they stand there."""

import datasets
import numpy as np
from PIL import Image

import hamdex
from support import corpus, examples, jaccard, prose

EXAMPLES = examples("docs/python.md") | examples("docs/items.md")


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


def not_a_duplicate(text, kept):
    """Every word here has a number, so a text of under 100 words needs an equal one."""

    def is_duplicate_of(other):
        is_long = min(len(text.split()), len(other.split())) >= 100
        return jaccard(text, other) >= 0.7 and (is_long or text == other)

    return not any(map(is_duplicate_of, kept))


def test_a_corpus(folder):
    question = prose(999, 30)
    splits = {"train": [*corpus(120), f"{prose(998)} {question}"], "test": [question]}
    data = {name: datasets.Dataset.from_dict({"text": split}) for name, split in splits.items()}
    # A shuffled data set reads its table through a list of rows.
    data["train"] = data["train"].shuffle(seed=0)
    kept = []
    for text in data["train"]["text"]:
        kept += [text] * not_a_duplicate(text, kept)
    clean = run(EXAMPLES["Cleaning a `datasets` corpus"], data=data)["clean"]
    assert list(clean["text"]) == [text for text in kept if question not in text]
    assert len(clean) == len(kept) - 1 < 100


def test_passages():
    code = examples("docs/overlap.md")["Finding passages"]
    question = prose(1, 20)
    done = run(code, texts=[prose(2), f"See «{question}»."], questions=[question])
    assert done["clean"] == [prose(2)] and done["passages"] == [question]


def test_a_clip(folder):
    rng = np.random.default_rng(0)
    videos = {f"video {number}": rng.random((200, 256)) < 0.5 for number in range(30)}
    for frames in videos.values():
        frames[:40] = False
    noise = rng.random((50, 256)) < 0.05
    for clip, source in [(videos["video 17"][30:80] ^ noise, "video 17"), (~noise, None)]:
        recipe = EXAMPLES["Which video is this clip from?"]
        assert run(recipe, videos=videos, clip=clip)["source"] == source
        (folder / "videos.hdx").unlink()


def test_changing_part_of_an_item(folder):
    run(EXAMPLES["Changing part of an item"])
    with hamdex.Index.open("clips.hdx") as index:
        assert index.fingerprints("cat") == [0xFF00, 0xFF01, 0xFF03]
        assert index.data("cat") == [b"A grey cat"] and index.attributes("cat")["views"] == [1]


def test_a_crawler(folder):
    # Each text turns up at four addresses, one after another.
    pages = [(f"page/{at}", at // 4 % 10, at // 4, prose(at // 4)) for at in range(400)]
    done = run(EXAMPLES["A crawler's store"], pages=pages, wanted=prose(57), cutoff=30)
    assert np.reshape(done["is_new"], (100, 4)).sum(axis=1).tolist() == [1] * 100
    assert done["snippets"][0] == prose(57)[:80].encode() and done["expired"] == 30
    assert [int(url[5:]) // 4 % 10 for url in done["urls"][0]] == [7] * 3
    with hamdex.Index.open("crawl.hdx") as index:
        assert sorted(index.attributes(list(index))["time"]) == list(range(30, 100))


def test_embeddings(folder):
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(100, 384))
    vectors = (topics[rng.integers(100, size=3000)] + rng.normal(size=(3000, 384))).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries = vectors[:20] + rng.normal(size=(20, 384)).astype("f4") / 50
    done = run(EXAMPLES["Binary embeddings, rescored"], embeddings=vectors, queries=queries)
    truth = np.argsort(-(queries @ vectors.T), axis=1)[:, :10]

    def recall(found):
        return (found[:, :10, None] == truth[:, None]).sum() / truth.size

    assert recall(done["best"]) >= 0.97 and recall(done["candidates"]) < 0.8


def test_chats():
    done = run(examples("docs/documents.md")["Cleaning a set of chats"])
    assert done["result"].keep.tolist() == [True, True, False]
