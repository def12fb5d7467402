"""The folder of a sharded index, on any file system that `pyarrow.fs` knows."""

import hashlib
import json
import os
import re
import tempfile
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import IO

from pyarrow import fs
from pyspark import SparkFiles

from .._arguments import Path
from .._errors import DamagedError, Error

MANIFEST = "manifest.json"
VERSION = 1


@dataclass(frozen=True)
class Shard:
    name: str
    bytes: int
    sha256: str
    entries: int
    has_negative_ids: bool


@dataclass(frozen=True)
class Manifest:
    bits: int
    ids: str
    shards: list[Shard]


def _copy(source: IO[bytes], target: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(8 << 20):
        digest.update(chunk)
        target.write(chunk)
    return digest.hexdigest()


class Folder:
    """Holds only its location, so that each executor connects with its own credentials."""

    def __init__(self, path: Path) -> None:
        # Hadoop writes `file:/a` for `file:///a`.
        path = re.sub(r"^([A-Za-z][\w+.-]+):/(?!/)", r"\1:///", os.fspath(path))
        self.location = (path if "://" in path else os.path.abspath(path)).rstrip("/")

    def _resolve(self, name: str = "") -> tuple[fs.FileSystem, str]:
        if "://" not in self.location:
            return fs.LocalFileSystem(), os.path.join(self.location, name)
        system, path = fs.FileSystem.from_uri(self.location)
        return system, f"{path}/{name}" if name else path

    def _sync(self, name: str = "") -> None:
        system, path = self._resolve(name)
        if isinstance(system, fs.LocalFileSystem) and os.name == "posix":
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def create(self) -> None:
        system, path = self._resolve()
        system.create_dir(path)

    def names(self) -> list[str]:
        system, path = self._resolve()
        return [info.base_name for info in system.get_file_info(fs.FileSelector(path))]

    def remove(self, names: list[str]) -> None:
        """What cannot be removed only takes room."""
        for system, path in map(self._resolve, names):
            with suppress(OSError):
                system.delete_file(path)

    def upload(self, source: IO[bytes], name: str) -> str:
        """Returns the checksum."""
        system, path = self._resolve(name)
        with system.open_output_stream(path, compression=None) as target:
            checksum = _copy(source, target)
        self._sync(name)
        return checksum

    def publish(self, manifest: Manifest, draft: str) -> None:
        system, path = self._resolve(draft)
        with system.open_output_stream(path, compression=None) as target:
            target.write(json.dumps({"hamdex": VERSION, **asdict(manifest)}, indent=1).encode())
        self._sync(draft)
        self._sync()
        try:
            system.move(path, self._resolve(MANIFEST)[1])
        except NotImplementedError:
            # Azure's flat containers cannot rename, but they copy a blob in one step.
            system.copy_file(path, self._resolve(MANIFEST)[1])
            self.remove([draft])
        self._sync()

    def manifest(self) -> Manifest:
        system, path = self._resolve(MANIFEST)
        with system.open_input_stream(path, compression=None) as source:
            content = source.read()
        try:
            fields = json.loads(content)
            if fields.pop("hamdex") > VERSION:
                raise Error(f"{self.location} was built by a later hamdex; upgrade")
            shards = [Shard(**shard) for shard in fields.pop("shards")]
            if any(os.path.basename(shard.name) != shard.name for shard in shards):
                raise ValueError("it names a file outside its folder")
            return Manifest(shards=shards, **fields)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Error(f"{self.location}/{MANIFEST} is no manifest of an index: {error}") from None

    def inspect(self, shard: Shard) -> fs.FileInfo:
        system, path = self._resolve(shard.name)
        info = system.get_file_info(path)
        if not info.is_file:
            raise FileNotFoundError(f"the shard {self.location}/{shard.name} is missing")
        if info.size != shard.bytes:
            raise self._damaged(shard)
        return info

    def _damaged(self, shard: Shard) -> DamagedError:
        return DamagedError(f"the shard {self.location}/{shard.name} is damaged; build it again")

    def local_copy(self, shard: Shard) -> str:
        """Verified when it is made, and kept in the executor's own folder, which Spark removes."""
        version = f"{shard.sha256}-{self.inspect(shard).mtime_ns}"
        copies = os.path.join(SparkFiles.getRootDirectory(), "hamdex")
        copy = os.path.join(copies, f"{uuid.uuid5(uuid.NAMESPACE_URL, version).hex}.hdx")
        if not os.path.exists(copy):
            os.makedirs(copies, exist_ok=True)
            system, path = self._resolve(shard.name)
            with tempfile.TemporaryDirectory(dir=copies) as drafts:
                draft = os.path.join(drafts, "draft")
                with system.open_input_stream(path, None) as source, open(draft, "wb") as target:
                    if _copy(source, target) != shard.sha256:
                        raise self._damaged(shard)
                os.replace(draft, copy)
        return copy
