"""Data, brute force and the command, for all the tests."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

ROOT = Path(__file__).parents[2]


def run(arguments, feed=b""):
    program = Path(sys.executable).with_name("hamdex")
    return subprocess.run([program, *map(str, arguments)], input=feed, capture_output=True)


def command(*arguments, feed=b""):
    done = run(arguments, feed)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def refusal(*arguments):
    done = run(arguments)
    assert done.returncode in (1, 2), done.stderr.decode()
    return done.stderr.decode()


def write_arrow(table, path, layout=pa.ipc.new_stream, compression=None):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with layout(str(path), table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=3)


def read_arrow(path):
    stored = Path(path).read_bytes()
    opened = pa.ipc.open_file if stored.startswith(b"ARROW1") else pa.ipc.open_stream
    return opened(stored).read_all()


def examples(page, language="python"):
    """The code of a page of the manual, by the heading above it."""
    sections = re.split(r"^#+ (.*)$", (ROOT / page).read_text(), flags=re.M)[1:]
    pattern = f"```{language}\n(.*?)```"
    blocks = (re.findall(pattern, body, flags=re.S) for body in sections[1::2])
    return {head: "".join(code) for head, code in zip(sections[::2], blocks, strict=True) if code}


def clustered(count, bits, seed=0):
    """Packed fingerprints, some equal and many near each other."""
    rng = np.random.default_rng(seed)
    centres = rng.random((count // 5 + 1, bits)) < 0.5
    flips = rng.random((count, bits)) < rng.integers(0, 4, (count, 1)) / bits
    return np.packbits(centres[rng.integers(0, len(centres), count)] ^ flips, axis=1)


def distances(a, b):
    a, b = (np.unpackbits(codes, axis=1).astype(np.float32) for codes in (a, b))
    return (a @ (1 - b).T + (1 - a) @ b.T).astype(int)


def prose(seed, words=120):
    """Words as skewed as a language's."""
    ranks = 50_000 ** np.random.default_rng(seed).random(words)
    return " ".join(f"w{rank}" for rank in ranks.astype(int).tolist())


def edited(text, seed, share):
    """A copy with scattered words changed, a passage replaced or its ending cut."""
    rng = np.random.default_rng([seed, 1])
    words = text.split(" ")
    count = int(len(words) * share)
    if seed % 3 == 0:
        for place in rng.integers(0, len(words), count // 3).tolist():
            words[place] = f"e{rng.integers(1 << 30)}"
    elif seed % 3 == 1:
        start = rng.integers(len(words) - count + 1)
        words[start : start + count] = prose(seed + (1 << 40), count).split()
    else:
        del words[len(words) - count :]
    return " ".join(words)


def corpus(count):
    """Two thirds are copies, of which some are too far to be duplicates."""
    texts = [prose(seed) for seed in range(count // 3)]
    rng = np.random.default_rng(count)
    while len(texts) < count:
        texts.append(edited(texts[rng.integers(len(texts))], len(texts), rng.random() * 0.3))
    return [texts[at] for at in rng.permutation(count)]


def jaccard(a, b):
    """For ASCII text."""

    def grams(text):
        words = re.findall("[a-z0-9]+", text.lower())
        return set(zip(words, words[1:], words[2:], strict=False)) or {tuple(words)}

    a = grams(a)
    b = grams(b)
    return len(a & b) / len(a | b)


def chats(count, seed=0):
    """Three turns each, of which the first is one long prompt. Every fifth is an edited copy."""

    def spelt(text):
        return text.translate(str.maketrans("0123456789", "ghijklmnop"))

    rng = np.random.default_rng(seed)
    turns = []
    for number in range(count):
        chat = [prose(0, 400), prose(2 * number + 1, 25), prose(2 * number + 2, 30)]
        if number % 5 == 4:
            chat = list(turns[rng.integers(number)])
            chat[1 + number % 2] = edited(chat[1 + number % 2], number, rng.random() / 4)
        turns.append(chat)
    signs = rng.choice(["", "", "", "", " +", " 7"], count)
    return [
        [spelt(a), spelt(b), spelt(c) + sign] for (a, b, c), sign in zip(turns, signs, strict=True)
    ]


def recall_among_chats(chats, leaders):
    """Asserts by brute force that each removal is right. `leaders` has the removed positions."""

    def is_copy(a, b):
        pairs = zip(chats[a][::-1], chats[b][::-1], strict=True)
        details = re.compile(r"\d+|\+").findall
        return all(jaccard(x, y) >= 0.7 and details(x) == details(y) for x, y in pairs)

    # A copy shares a 3-gram of its second turn.
    kept_with = {}
    missed = 0
    for position, chat in enumerate(chats):
        words = chat[1].split()
        grams = set(zip(words, words[1:], words[2:], strict=False))
        if position in leaders:
            assert leaders[position] not in leaders and is_copy(position, leaders[position])
            continue
        candidates = {other for gram in grams for other in kept_with.get(gram, ())}
        missed += any(is_copy(position, other) for other in candidates)
        for gram in grams:
            kept_with.setdefault(gram, []).append(position)
    assert len(leaders) > len(chats) / 20
    return len(leaders) / (len(leaders) + missed)
