"""Every `hamdex` command that the README and the manual show, as it stands there."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import ROOT, command, examples, prose

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]
# The rest of a block installs, builds or measures.
SHOWN = re.compile(r"^(?:hamdex|printf|producer) (?:.*\\\n)*.*", re.M)
SCRIPTS = {
    (page, heading): "\n".join(lines)
    for page in PAGES
    for heading, block in examples(page, "sh").items()
    if (lines := SHOWN.findall(block))
}
ATTRIBUTES = ["--attribute", "owner", "--attribute", "time"]
PIPELINE = "producer() { cat events.jsonl; }; consumer() { cat >passed.jsonl; }"


def write(path, records):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def run(page, heading):
    tools = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = ["bash", "-e", "-o", "pipefail", "-c", f"{PIPELINE}\n{SCRIPTS[page, heading]}"]
    done = subprocess.run(script, env=os.environ | tools, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def inputs(folder):
    """The files that the examples name."""
    texts = [{"id": at, "text": prose(at % 30)} for at in range(40)]
    for name in ["corpus", "sample", "shards/a", "train/a", "week1/a"]:
        write(f"{name}.jsonl", texts[: 5 if name == "sample" else None])
    write("week2/a.jsonl", [{"text": prose(seed)} for seed in range(20, 50)])
    write("questions.jsonl", texts[:1])
    write("test.jsonl", [{"question": prose(1, 30)}])
    write("chats.jsonl", [{"messages": [{"role": "user", "content": "Hello"}]}])
    write("events.jsonl", [{"payload": prose(1), "spec": {"port": 80}}])
    for name, rows in [("new", texts), ("old", texts[:9])]:
        pq.write_table(pa.Table.from_pylist(rows), f"{name}.parquet")
    Path("pages").mkdir()
    for name in ["draft", "final", "pages/a", "pages/b"]:
        Path(f"{name}.txt").write_text(prose(1))
    Path("hashes.csv").write_text("id,hash\n17,95252712af93a816\n42,95252712af93a817\n")
    frames = [f"{id},95252712af93a81{last},7,1,A\n" for id in ["cat", "copy"] for last in "67"]
    Path("frames.csv").write_text("id,hash,owner,time,title\n" + "".join(frames))
    Path("more-frames.csv").write_text("id,hash\ncat,00c399e269772661\n")
    Path("partner.csv").write_text("id,hash\ndog.jpg,00c399e269772661\n")
    Path("recent.txt").write_text("42\n")


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("page", "heading"), SCRIPTS)
def test_it_runs(page, heading):
    if "pages.hdx" in SCRIPTS[page, heading] and "add pages.hdx" not in SCRIPTS[page, heading]:
        command("load", "pages.hdx", "hashes.csv")
    if "remove uploads.hdx" in SCRIPTS[page, heading]:
        command("load", "uploads.hdx", "partner.csv")
    if page == "docs/items.md" and heading != "Items":
        command("load", "videos.hdx", "frames.csv", "--multi", *ATTRIBUTES)
    done = run(page, heading)
    assert done.stdout or done.stderr


@pytest.mark.usefixtures("inputs")
def test_a_service_a_nightly_load_and_a_takedown_share_one_file():
    service = {}
    exec(examples("docs/service.md")["The service"], service)
    accept = service["accept"]
    with service["index"]:
        assert accept("cat.jpg", 0x95252712AF93A816)
        run("docs/service.md", "The nightly load")
        assert not accept("dog again.jpg", 0x00C399E269772660)
        assert not accept("cat again.jpg", 0x95252712AF93A817)
        run("docs/service.md", "A takedown")
        assert accept("cat again.jpg", 0x95252712AF93A817)


def test_cleaning_a_set_of_chats(folder):
    def chat(id, asked):
        turns = [("system", prose(0, 800)), ("user", asked), ("assistant", "Let me see")]
        return {"id": id, "messages": [{"role": role, "content": text} for role, text in turns]}

    asked = ["What is 2+2?", "What is 2*2?", "Can I move my flight?", "what is 2 + 2"]
    write("chats.jsonl", map(chat, range(4), asked))
    assert "spared 2 documents" in run("docs/documents.md", "Cleaning a set of chats").stderr
    assert [chat["id"] for chat in read("clean.jsonl")] == [0, 1, 2]
    assert [chat["id"] for chat in read("gone.jsonl")] == [3]


def test_dropping_payloads_that_differ_only_in_their_metadata(folder):
    specs = [
        {"image": "app:1.2", "port": 80, "debug": False},
        {"port": 80, "debug": False, "image": "app:1.2"},
        {"image": "app:1.2", "port": 81, "debug": False},
        {"image": "App:1.2", "port": 80, "debug": False},
        {"image": "app:1.2", "port": 80, "debug": False},
    ]
    write("events.jsonl", [{"meta": {"sent": at}, "spec": spec} for at, spec in enumerate(specs)])
    run("docs/filter.md", "Dropping payloads that differ only in their metadata")
    assert [event["meta"]["sent"] for event in read("passed.jsonl")] == [0, 2, 3]
    assert [event["meta"]["sent"] for event in read("repeats.jsonl")] == [1, 4]
