"""Publishing on storage that lacks some of a disk's operations."""

from pyarrow import fs

from hamdex.spark._storage import Folder, Manifest


class WithoutMove:
    """As Azure's containers without a hierarchy."""

    def __getattr__(self, name):
        return getattr(fs.LocalFileSystem(), name)

    def move(self, source, target):
        raise NotImplementedError("Move is not implemented without a hierarchical namespace")


def test_the_manifest_is_published_where_nothing_can_be_moved(folder, monkeypatch):
    monkeypatch.setattr(Folder, "_resolve", lambda _, name="": (WithoutMove(), str(folder / name)))
    for bits in [64, 128]:
        Folder(folder).publish(Manifest(bits, "bigint", []), "a.draft")
        assert Folder(folder).manifest().bits == bits
    assert [path.name for path in folder.iterdir()] == ["manifest.json"]
