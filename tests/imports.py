"""Checks that the imports of `src/` point down the list in docs/architecture.md, and that no two
files import each other. Code under `#[cfg(test)]` may import anything."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"
USE = r"\buse\s+([\w:{},*\s]+);"
REEXPORT = r"\bpub(?:\(\w+\))?\s+" + USE
Module = tuple[str, ...]


def layers() -> list[list[Path]]:
    """The paths in each row of the table of folders, from the top down."""
    section = (ROOT / "docs/architecture.md").read_text().split("\n## Folders\n")[1]
    rows = re.findall(r"^\| (`.*?) \|", section.split("\n## ")[0], re.MULTILINE)
    return [[SOURCE / name for name in re.findall(r"`(.*?)`", row)] for row in rows]


def module_of(file: Path) -> Module:
    names = file.relative_to(SOURCE).with_suffix("").parts
    return names[:-1] if names[-1] in ("mod", "lib") else names


def code_of(file: Path) -> str:
    """Without tests, comments and the paths in visibilities."""
    without_tests = re.split(r"^#\[cfg\(test\)\]\nmod \w+ \{", file.read_text(), flags=re.M)[0]
    return re.sub(r"^\s*//.*|\(in crate[\w:]*\)", "", without_tests, flags=re.MULTILINE)


def expand(tree: str) -> Iterator[list[str]]:
    """The paths of a `use` tree such as `a::{b, c::{d, self}}`."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")

    def distribute(group: re.Match[str]) -> str:
        return ",".join(group[1] + item for item in group[2].split(",") if item)

    tree = re.sub(r"\s+as\s+\w+|\s+", "", tree)
    while innermost.search(tree):
        tree = innermost.sub(distribute, tree)
    for path in tree.split(","):
        yield [name for name in path.split("::") if name != "self"]


class Crate:
    def __init__(self) -> None:
        self.files = {
            module_of(file): file
            for file in sorted(SOURCE.rglob("*.rs"))
            if not {"tests", "python", "main"} & set(module_of(file))
        }
        self.used: dict[Module, list[Module]] = {}
        self.reexported: dict[Module, list[Module]] = {}
        for module, file in self.files.items():
            code = code_of(file)
            inline = re.findall(r"\b(?:crate|super)(?:::\w+)+", re.sub(USE, "", code))
            self.used[module] = list(self.resolve(re.findall(USE, code) + inline, module))
            self.reexported[module] = list(self.resolve(re.findall(REEXPORT, code), module))

    def resolve(self, trees: list[str], module: Module) -> Iterator[Module]:
        """The paths into the crate among these, as seen from the crate's root."""
        for tree in trees:
            for names in expand(tree):
                start = module
                while names[:1] == ["super"]:
                    start, names = start[:-1], names[1:]
                if names[:1] == ["crate"]:
                    yield tuple(names[1:])
                elif start != module or (*module, names[0]) in self.files:
                    yield (*start, *names)

    def home_of(self, path: Module) -> Module:
        """The module that defines what `path` names, however it is re-exported."""
        module = path
        while module not in self.files:
            module = module[:-1]
        if module != path:
            for used in self.reexported[module]:
                if used[-1] == path[len(module)] and used != path[: len(module) + 1]:
                    return self.home_of(used)
        return module

    def imports(self) -> set[tuple[Path, Path]]:
        return {
            (self.files[module], self.files[self.home_of(path)])
            for module, paths in self.used.items()
            for path in paths
            if self.home_of(path) != module
        }


def faults() -> Iterator[str]:
    crate = Crate()
    rows = layers()
    depths = {SOURCE / "lib.rs": 0}
    # A subfolder's row comes after its folder's, and so overrides it.
    for depth, row in enumerate(rows):
        for file in crate.files.values():
            if any(file.is_relative_to(path) for path in row):
                depths[file] = depth
    for file in sorted(set(crate.files.values()) - set(depths)):
        yield f"{file.relative_to(ROOT)} is in no row of the table of folders"

    imports = crate.imports()
    for importer, imported in sorted(imports):
        first = importer.relative_to(ROOT)
        second = imported.relative_to(ROOT)
        # A folder's `mod.rs` re-exports what its subfolders define.
        is_below = importer.name == "mod.rs" and imported.is_relative_to(importer.parent)
        is_higher = importer in depths and depths.get(imported, len(rows)) < depths[importer]
        if is_higher and not is_below:
            yield f"{first} imports {second}, which is higher in the list"
        elif importer < imported and (imported, importer) in imports:
            yield f"{first} and {second} import each other"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
